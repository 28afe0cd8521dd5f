"""Prints text so that AWX shows all of it."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from ansible.utils.display import Display

# Each call of Display is one event, and AWX's page cuts an event at 1,024 characters. A colour takes some.
_LONGEST = 1000


def pieces(text: str, per_line: int = 0) -> Iterator[str]:
    """`per_line` is how many characters each line gains when it is printed."""
    piece = ""
    for whole in text.split("\n"):
        fits = len(whole) < _LONGEST - 2
        for line in [whole] if fits else textwrap.wrap(whole, _LONGEST - 2, break_on_hyphens=False):
            # A job runs in a terminal, where a line ends with two characters.
            if len(piece) + piece.count("\n") * (1 + per_line) + len(line) + 2 > _LONGEST:
                yield piece
                piece = ""
            piece += f"{line}\n"
    yield piece


def show(text: str) -> None:
    for piece in pieces(text):
        Display().display(piece)
