"""Packs the controller's files for a node."""

from __future__ import annotations

import hashlib
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from ..module_utils.errors import FleetError

# Each name in the archive, with its file or folder.
Files = Mapping[str, Path]
_COMPRESSED = (".whl", ".gz", ".zip", ".xz", ".zst")


def _is_excluded(name: str, patterns: Sequence[str]) -> bool:
    """As in rsync, a pattern that starts with a slash is anchored, and any other matches at every depth."""
    forms = (pattern.rstrip("/") for pattern in patterns)
    return any(fnmatchcase(name, form if form.startswith(("/", "**/")) else f"*/{form}") for form in forms)


def _walk(path: Path, below: str, exclude: Sequence[str], above: frozenset[Path]) -> Iterator[tuple[str, Path]]:
    if path.is_file():
        yield below, path
    # A link may lead back to a folder above it.
    elif path.is_dir() and path.resolve() not in above:
        yield below, path
        for child in sorted(path.iterdir()):
            if not _is_excluded(f"{below}/{child.name}", exclude):
                yield from _walk(child, f"{below}/{child.name}", exclude, above | {path.resolve()})


def tree(variable: str, source: str | Path, name: str, exclude: Sequence[str] = ()) -> dict[str, Path]:
    """A file, or a folder with all that it holds, under this name. Links are followed."""
    path = Path(source).expanduser()
    try:
        found = {name + below: file for below, file in _walk(path, "", exclude, frozenset())} if source else {}
    except OSError as error:
        raise FleetError(f"{variable} names {source}, but {error.filename} cannot be read: {error.strerror}.") from None
    if not found:
        raise FleetError(f"{variable} names {str(source)!r}, which is no file or folder in {Path.cwd()}. Correct it.")
    return found


def gathered(
    variable: str, sources: Sequence[str], exclude: Sequence[str], beside: Files | None = None
) -> dict[str, Path]:
    """Files and folders side by side in one folder. As with rsync, a trailing slash stands for what a folder holds."""
    files = dict(beside or {})
    for source in sources:
        path = Path(source).expanduser()
        is_content = path.is_dir() and (source.endswith("/") or path.name in ("", ".."))
        for name, file in tree(variable, source, "" if is_content else f"/{path.name}", exclude).items():
            known = files.setdefault(name[1:], file) if name else file
            if known.resolve() != file.resolve() and not (file.is_dir() and known.is_dir()):
                raise FleetError(f"{variable}: {known} and {file} would have the same name. Rename one.")
    return files


def numbered(targets: object, exclude: Sequence[str]) -> dict[str, Path]:
    """The sources of ray_files, each named by its position."""
    if not isinstance(targets, Mapping) or not all(isinstance(source, str) for source in targets.values()):
        raise FleetError(f"ray_files is {targets!r}. Map paths on the node to paths here, as in {{~/project: src}}")
    trees = (tree("ray_files", source, str(number), exclude) for number, source in enumerate(targets.values()))
    return {name: path for files in trees for name, path in files.items()}


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FleetError(f"{error.filename or 'A file'} cannot be packed: {error.strerror}. Mend that.") from None


def digest(files: Files) -> str:
    """Of the names, the contents and what is executable. A fresh checkout has the same one."""
    total = hashlib.sha256()
    with _readable():
        for name, path in sorted(files.items()):
            total.update(repr(name).encode())
            if path.is_file():
                with path.open("rb") as file:
                    total.update(hashlib.file_digest(file, "sha256").digest() + bytes([path.stat().st_mode & 0o100]))
    return total.hexdigest()[:32]


@contextmanager
def zipped(files: Files) -> Iterator[Path]:
    with tempfile.NamedTemporaryFile(suffix=".zip") as local:
        with _readable(), zipfile.ZipFile(local, "w", strict_timestamps=False) as archive:
            for name, path in files.items():
                archive.write(path, name, zipfile.ZIP_STORED if name.endswith(_COMPRESSED) else zipfile.ZIP_DEFLATED)
        local.flush()
        yield Path(local.name)
