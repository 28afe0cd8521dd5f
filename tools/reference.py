"""Write docs/variables.md and docs/plugins.md from the specs: python -m tools.reference, or make docs."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

Spec = Mapping[str, Any]
ROOT = Path(__file__).resolve().parents[1]
COLLECTION = "gpufleet.cluster."
# Every other module is called by our playbooks alone, and gets one line.
PUBLIC_MODULES = ("gpu_facts", "gpu_health", "gpu_smoke", "ec2_nodes_info", "kubernetes_nodes_info", "slurm_nodes_info")
_TITLES = {"gpufleet": "All roles"}
_ANSIBLES_FRAGMENTS = {
    "constructed": "`compose`, `groups`, `keyed_groups` and `strict` are as in `ansible.builtin.constructed`.",
    "inventory_cache": "`cache` and the `cache_` options are those of Ansible's inventory cache.",
}
_MARKUP = re.compile(r"\b(C|V|O|E|RV|M|P|L)\(((?:\\.|[^\\)])*)\)")


def _load(text: str) -> Any:
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def _constants(path: Path) -> dict[str, str]:
    """The texts that a plugin or a class of fragments assigns, read without importing it."""
    return {
        node.targets[0].id: node.value.value
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        if isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
    }


def _as_list(value: str | Sequence[str]) -> Sequence[str]:
    return [value] if isinstance(value, str) else value


def _marked(match: re.Match[str]) -> str:
    kind, content = match[1], re.sub(r"\\([\\)])", r"\1", match[2])
    if kind == "L":
        title, _, target = content.rpartition(",")
        # A spec names a page from the collection's root.
        return f"[{title}]({target.strip().removeprefix('docs/')})"
    return f"`{content.partition('#')[0] if kind == 'P' else content}`"


def markdown(description: str | Sequence[str]) -> str:
    return _MARKUP.sub(_marked, " ".join(_as_list(description)))


def _paragraph(description: str | Sequence[str]) -> str:
    return textwrap.fill(markdown(description), 120, break_long_words=False, break_on_hyphens=False)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in ([cell.replace("|", r"\|") for cell in row] for row in rows)]
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines]) if lines else ""


def _names(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _default(option: Spec) -> str:
    value = option.get("default")
    if option.get("required"):
        return "*required*"
    if value is None or value == "":
        return ""
    if "{{" in str(value):
        return "*derived*"
    # Quoted only where YAML needs it, as for a version that looks like a number.
    return f"`{yaml.safe_dump(value, default_flow_style=True, width=1000).splitlines()[0]}`"


def _meaning(option: Spec) -> str:
    text = markdown(option["description"])
    if any(f"`{choice}`" not in text for choice in option.get("choices", ())):
        return f"{text} {'Any' if option.get('type') == 'list' else 'One'} of {_names(option['choices'])}."
    return text


def _options(kind: str, options: Mapping[str, Spec]) -> str:
    rows = [(f"`{name}`", _default(option), _meaning(option)) for name, option in options.items()]
    return _table((kind, "Default", "Meaning"), rows)


def _variables(title: str, spec: Spec, defaults: Spec) -> Iterator[str]:
    options = spec.get("options", {})
    yield f"## {title}"
    first, *others = _as_list(spec.get("description") or [""])
    yield from map(_paragraph, [f"{spec['short_description']}. {first}", *others])
    real = {name: {**option, "default": defaults.get(name, option.get("default"))} for name, option in options.items()}
    yield _options("Variable", real)


def _variables_page(root: Path) -> Iterator[str]:
    yield "# Variables"
    yield _paragraph(
        "`make docs` writes this page from the argument specs in `roles` and `playbooks`. For an installed collection, "
        f"`ansible-doc -t role {COLLECTION}ROLE` shows the same. A *derived* default follows from other variables."
    )
    paths = root.glob("roles/*/meta/argument_specs.yml")
    for path in sorted(paths, key=lambda path: (path.parents[1].name != "gpufleet", path)):
        role = path.parents[1]
        file = role / "defaults/main.yml"
        defaults = _load(file.read_text()) if file.exists() else None
        spec = _load(path.read_text())["argument_specs"]["main"]
        yield from _variables(_TITLES.get(role.name, f"Role `{role.name}`"), spec, defaults or {})
    for path in sorted(root.glob("playbooks/*.meta.yml")):
        for spec in _load(path.read_text())["argument_specs"].values():
            yield from _variables(f"Playbook `{path.name.partition('.')[0]}`", spec, {})


def _results(results: Mapping[str, Spec], parent: str = "") -> Iterator[tuple[str, str, str]]:
    for name, result in results.items():
        yield f"`{parent}{name}`", result["type"], markdown(result["description"])
        yield from _results(result.get("contains", {}), f"{parent}{name}[].")


def _plugin(path: Path, listed: dict[str, str]) -> Iterator[str]:
    """`listed` names the plugin that first showed each fragment's options, so that they stand on the page once."""
    texts = _constants(path)
    spec = _load(texts["DOCUMENTATION"])
    options, notes, needs = dict(spec.get("options", {})), [*spec.get("notes", ())], [*spec.get("requirements", ())]
    elsewhere: dict[str, list[str]] = {}
    for name in _as_list(spec.get("extends_documentation_fragment", ())):
        if not name.startswith(COLLECTION):
            notes.append(_ANSIBLES_FRAGMENTS[name])
            continue
        file, _, part = name.removeprefix(COLLECTION).partition(".")
        fragment = _load(_constants(path.parents[1] / f"doc_fragments/{file}.py")[part.upper() or "DOCUMENTATION"])
        needs += fragment.get("requirements", ())
        if listed.setdefault(name, path.stem) == path.stem:
            options |= fragment["options"]
            notes += fragment.get("notes", ())
        elif fragment["options"]:
            elsewhere.setdefault(listed[name], []).extend(fragment["options"])
    yield f"### `{path.stem}`"
    yield _paragraph([f"{spec['short_description']}.", *_as_list(spec["description"])])
    yield from (_paragraph(f"Needs: {need}") for need in needs)
    yield _options("Option", options)
    yield from (_paragraph(f"As for [`{other}`](#{other}): {_names(names)}.") for other, names in elsewhere.items())
    yield _paragraph(notes)
    yield _table(("Result", "Type", "Meaning"), _results(_load(texts.get("RETURN", "{}"))))
    yield f"```yaml\n{texts['EXAMPLES'].strip().removeprefix('---').strip()}\n```"


def _plugins_page(root: Path) -> Iterator[str]:
    inventories, filters, modules = (
        sorted(root.glob(f"plugins/{kind}/[!_]*.py")) for kind in ("inventory", "filter", "modules")
    )
    yield "# Plugins"
    yield _paragraph(
        f"`make docs` writes this page from the plugins' own documentation. Each full name starts with `{COLLECTION}`, "
        "and `ansible-doc` shows the same for an installed collection."
    )
    listed: dict[str, str] = {}
    public = [root / f"plugins/modules/{name}.py" for name in PUBLIC_MODULES]
    for title, paths in (("Inventory plugins", inventories), ("Filters", filters), ("Modules", public)):
        yield f"## {title}"
        for path in paths:
            yield from _plugin(path, listed)
    yield "## Modules that the playbooks call"
    specs = {path.stem: _load(_constants(path)["DOCUMENTATION"]) for path in modules if path not in public}
    yield _table(("Module", "Does"), [(f"`{name}`", markdown(s["short_description"])) for name, s in specs.items()])


def variables_page(root: Path = ROOT) -> str:
    return "\n\n".join(filter(None, _variables_page(root))) + "\n"


def plugins_page(root: Path = ROOT) -> str:
    return "\n\n".join(filter(None, _plugins_page(root))) + "\n"


PAGES = {"docs/variables.md": variables_page, "docs/plugins.md": plugins_page}

if __name__ == "__main__":
    for page, render in PAGES.items():
        (ROOT / page).write_text(render())
