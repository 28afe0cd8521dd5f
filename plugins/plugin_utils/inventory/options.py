"""Checks a source's options against its documentation."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...doc_fragments.nodes import ModuleDocFragment
from ...module_utils.errors import FleetError, raise_any
from ..parsed import LOADER
from .source import Source

_SPEC_KEYS = ("type", "elements", "choices", "default", "required", "aliases")


@cache
def _spec(source: Source) -> dict[str, dict[str, Any]]:
    texts = (source.documentation, ModuleDocFragment.DOCUMENTATION)
    return {
        name: {key: option[key] for key in _SPEC_KEYS if key in option}
        for text in texts
        for name, option in yaml.load(text, LOADER)["options"].items()
    }


def names(source: Source) -> set[str]:
    return {spelling for name, option in _spec(source).items() for spelling in (name, *option.get("aliases", ()))}


def unknown(name: object, known: Collection[str]) -> str:
    close = difflib.get_close_matches(str(name).lower(), known, n=1)
    fix = f"Did you mean {close[0]}?" if close else f"Use: {', '.join(sorted(known))}."
    return f"{name} is not an option. {fix}"


def _located(path: str, folder: Path) -> str:
    """Beside the file that names it, or else as the shell would find it."""
    beside = folder / path
    return str((Path(path) if not beside.exists() and Path(path).exists() else beside).absolute())


def checked(source: Source, given: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The source's options with their defaults."""
    spec, own = _spec(source), names(source)
    raise_any(unknown(name, own) for name in given if name not in own)
    result = ArgumentSpecValidator(spec).validate({k: v for k, v in given.items() if v is not None})
    if result.error_messages:
        raise FleetError(
            f"{'; '.join(result.error_messages)}. See ansible-doc -t inventory gpufleet.cluster.{source.name}."
        )
    values = result.validated_parameters
    return {
        name: _located(values[name], folder) if option.get("type") == "path" and values[name] else values[name]
        for name, option in spec.items()
    }
