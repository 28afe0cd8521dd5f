"""Reads a description's values as YAML, `-e` and surveys give them, and collects every problem."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from . import durations
from .inventory.options import unknown

EMPTY: tuple[object, ...] = (None, "", [], {})


def under(prefix: str, variables: Mapping[str, Any]) -> dict[str, Any]:
    """Those that start with the prefix, named without it."""
    return {name.removeprefix(prefix): value for name, value in variables.items() if name.startswith(prefix)}


class Fields:
    """An empty value counts as absent. A part of a description takes what it lacks from its `parent`."""

    def __init__(self, values: Mapping[str, Any], prefix: str, parent: Fields | None = None) -> None:
        self._values = {key: value for key, value in values.items() if value not in EMPTY}
        self._keys = set(values)
        self._prefix, self.parent = prefix, parent
        self.problems: list[str] = parent.problems if parent else []

    def part(self, name: str, values: object, known: Collection[str]) -> Fields:
        label = f"{self._prefix}{name}"
        if not isinstance(values, Mapping):
            self.problems.append(f"{label} is {values!r}. Give a mapping, such as {{type: g5.xlarge}}")
            values = {}
        self.problems += [f"{label}: {unknown(key, known)}" for key in values if key not in known]
        return Fields(values, f"{label}.", self)

    def _holder(self, key: str) -> Fields:
        return self.parent if self.parent and key not in self._values and key in self.parent._keys else self

    def label(self, key: str) -> str:
        return f"{self._holder(key)._prefix}{key}"

    def raw(self, key: str) -> Any:
        return self._holder(key)._values.get(key)

    def own(self) -> Fields:
        """The same, with nothing from the parent."""
        alone = Fields(self._values, self._prefix)
        alone.problems = self.problems
        return alone

    def refuse(self, key: str, why: str) -> None:
        value = self.raw(key)
        problem = f"{self.label(key)} is {'not set' if value is None else repr(value)[:200]}. {why}"
        if problem not in self.problems:
            self.problems.append(problem)

    def check_environment(self, key: str, names: Iterable[str]) -> None:
        self.problems.extend(
            f"{self._prefix}{key} has {name!r}, which is no variable's name. Use letters, digits and underscores."
            for name in names
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)
        )

    def decoded(self, key: str) -> Any:
        value = self.raw(key)
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            with suppress(ValueError):
                return json.loads(value)
        return value

    def text(self, key: str, default: str = "", pattern: str = "", fix: str = "") -> str:
        value = self.raw(key)
        if value is None:
            return default
        if isinstance(value, bool) or not isinstance(value, str | int):
            self.refuse(key, "Give text, in quotes.")
        elif pattern and not re.fullmatch(pattern, str(value).strip(), re.ASCII):
            self.refuse(key, fix)
        else:
            return str(value).strip() if pattern else str(value)
        return default

    def choice(self, key: str, *choices: str) -> str:
        return self.text(key, choices[0], "|".join(choices), f"Use one of: {', '.join(choices)}.")

    def texts(self, key: str, pattern: str = "", fix: str = "") -> list[str]:
        """One text is a list of one. Where there is a `pattern`, it may list several with commas or spaces."""
        value = self.decoded(key)
        if isinstance(value, str) and pattern:
            value = value.replace(",", " ").split()
        entries = [] if value is None else value if isinstance(value, list) else [value]
        if any(isinstance(entry, bool) or not isinstance(entry, str | int) for entry in entries):
            self.refuse(key, "Give a list of texts. Put numbers, and text with a colon, in quotes.")
        elif pattern and not all(re.fullmatch(pattern, str(entry), re.ASCII) for entry in entries):
            self.refuse(key, fix)
        else:
            return list(dict.fromkeys(map(str, entries)) if pattern else map(str, entries))
        return []

    def words(self, key: str) -> list[str]:
        """Arguments, as a list or as a shell would split them."""
        value = self.decoded(key)
        # A learning rate is a number to YAML, and loses nothing as text.
        if isinstance(value, list) and all(
            isinstance(entry, str | int | float) and not isinstance(entry, bool) for entry in value
        ):
            return [str(entry) for entry in value]
        try:
            return shlex.split(value) if isinstance(value, str) else self.texts(key)
        except ValueError as error:
            self.refuse(key, f"{error}. Write it as in a shell, or give a list.")
            return []

    def number(self, key: str, default: int, lowest: int = 0) -> int:
        if self.raw(key) is None:
            return default
        if (text := str(self.raw(key)).strip()).isdecimal() and int(text) >= lowest:
            return int(text)
        self.refuse(key, f"Give a whole number, {lowest} or more.")
        return default

    def switch(self, key: str, default: bool = False) -> bool:
        try:
            return default if self.raw(key) is None else bool(boolean(self.raw(key)))
        except TypeError:
            self.refuse(key, "Use true or false.")
            return default

    def seconds(self, key: str, default: float) -> float:
        try:
            return default if self.raw(key) is None else durations.seconds(str(self.raw(key)).strip().lower())
        except ValueError as error:
            self.problems.append(f"{self.label(key)} is {self.raw(key)!r}, {error}.")
            return default

    def mapping(self, key: str) -> dict[str, Any]:
        value = self.decoded(key)
        if value is not None and not isinstance(value, Mapping):
            self.problems.append(f"{self.label(key)} is not a mapping. Write it like {{name: value}}")
        return {str(name): entry for name, entry in value.items()} if isinstance(value, Mapping) else {}

    def text_mapping(self, key: str) -> dict[str, str]:
        """Its values may be secrets, so no message repeats one."""
        entries = self.mapping(key)
        for name, value in entries.items():
            if isinstance(value, bool) or not isinstance(value, str | int):
                problem = f"{self.label(key)}.{name} is not text, so YAML may have changed it. Put it in quotes."
                self.problems += [problem] if problem not in self.problems else []
        return {name: str(value) for name, value in entries.items()}
