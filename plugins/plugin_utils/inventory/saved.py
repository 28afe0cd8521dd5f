"""Reads files as people save them: from any shell, and with whatever the terminal showed above the data."""

from __future__ import annotations

import codecs
import json
import re
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.errors import FleetError
from ..parsed import LOADER

# 50,000 Kubernetes Nodes take about 1 GiB as kubectl prints them.
LIMIT_BYTES = 4 * 2**30
_COLOURS = re.compile(r"\x1b(\[[0-9;?]*[A-Za-z]|\][^\x07\n]*\x07)")
_JSON_START = re.compile(r'(?m)^(?:[ \t]*\{\s*["}]|[ \t]*\[\s*(?:\{|\]\s*\Z))')
# A banner's "Last login: ..." is valid YAML, but its keys are capitalised.
_YAML_START = re.compile(r"(?m)^(?:---[ \t]*$|(?:- )?[a-z]\w*:(?: |$))")
_PROMPT = re.compile(
    r"(?:\(\S+\) )?(?:\[?[\w.-]+@[\w.-]+[: ].*[$#%>]|PS .*>|[$#%])(?: exit| logout)? *|logout|exit|```"
)


class _Loader(LOADER):
    """Keeps timestamps as text, as JSON does."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_constructor("tag:yaml.org,2002:value", lambda _, node: node.value)


def _content(path: Path) -> bytes:
    try:
        # A pipe has no size.
        if path.stat().st_size <= LIMIT_BYTES:
            with path.open("rb") as file:
                chunks: list[bytes] = []
                while len(chunks) <= LIMIT_BYTES >> 24 and (chunk := file.read(2**24)):
                    chunks.append(chunk)
                if len(chunks) <= LIMIT_BYTES >> 24:
                    return b"".join(chunks)
    except OSError as error:
        raise FleetError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    raise FleetError(f"{path} is larger than the limit of {LIMIT_BYTES >> 30} GiB. Save the nodes in several files.")


def read_text(path: str | Path) -> str:
    content = _content(Path(path))
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise FleetError(f"{path}, line {line}: this is neither UTF-8 nor UTF-16 text. Save it as UTF-8.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise FleetError(f"{path}, line {line}: a zero byte shows that this is not UTF-8 text. Save it as UTF-8.")
    if not text or text.isspace():
        raise FleetError(f"{path}, line 1: the file is empty. Did the command that wrote it fail?")
    return _COLOURS.sub("", re.sub(r"\r+\n?", "\n", text))


def without_last_prompt(text: str) -> str:
    while True:
        rest, newline, last = text.rstrip().rpartition("\n")
        if not (newline and _PROMPT.fullmatch(last)):
            return text
        text = rest + newline


def blank_above(text: str, start: int) -> str:
    """The text from `start` on, with its line numbers kept."""
    return "\n" * text.count("\n", 0, start) + text[start:] if start else text


def yaml_problem(path: str | Path, error: yaml.YAMLError, fix: str) -> FleetError:
    mark = getattr(error, "problem_mark", None)
    cause = getattr(error, "problem", None) or " ".join(str(error).split())
    return FleetError(f"{path}, line {mark.line + 1 if mark else 1}: not valid YAML: {cause}. {fix}")


def structured(text: str, path: str | Path) -> Any:
    """The one JSON or YAML document in the text."""
    fix = "Save the command's whole output again."
    text = without_last_prompt(text)
    json_start = _JSON_START.search(text)
    end = json_start.start() if json_start else len(text)
    yaml_start = _YAML_START.search(text, 0, end)
    # YAML can hold JSON in an annotation, but only indented.
    if json_start and not (yaml_start and json_start[0][0] in " \t"):
        try:
            return json.loads(blank_above(text, json_start.start()))
        except json.JSONDecodeError as error:
            cause = "the file ends early" if error.pos >= len(error.doc.rstrip()) else error.msg
            raise FleetError(f"{path}, line {error.lineno}: not valid JSON: {cause}. {fix}") from None
    if not yaml_start:
        line = text.count("\n", 0, len(text) - len(text.lstrip())) + 1
        first = text.lstrip().partition("\n")[0][:80]
        raise FleetError(f"{path}, line {line}: {first!r} starts neither JSON nor YAML, and none follows. {fix}")
    own_start = re.search(r"(?m)^apiVersion: ", text)
    # kubectl sorts its keys, so anything above this one and not of its kind is a banner.
    is_first = own_start and not re.search(r"(?m)^(items|kind|metadata|spec|status):", text[: own_start.start()])
    start = own_start if own_start and is_first else yaml_start
    try:
        return yaml.load(blank_above(text, start.start()), _Loader)
    except yaml.YAMLError as error:
        raise yaml_problem(path, error, fix) from None
