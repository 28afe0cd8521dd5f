"""Reads MNIST's idx files from a URL or a folder."""

from __future__ import annotations

import gzip
import hashlib
import math
import struct
import zlib
from pathlib import Path

from .. import web
from ..errors import FleetError, without_logins
from ..ray.sources import is_url

DEFAULT_SOURCE = "https://storage.googleapis.com/cvdf-datasets/mnist"
_SHA256 = {
    "train-images-idx3-ubyte": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3-ubyte": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}
# Each part, its files' prefix, and the most digits that are used of it.
_PARTS = (("train", "train", 20000), ("test", "t10k", 10000))
_LARGEST_FILE = 64 * 2**20
_ADVICE = "Set smoke_test_train_data to a URL, or a folder on the head, with MNIST's four idx files."


def _fetch(source: str, name: str) -> bytes:
    if is_url(source):
        return web.download(f"{source}/{name}.gz", 30, limit=_LARGEST_FILE)[0]
    plain = Path(source.removeprefix("file://"), name).expanduser()
    return (plain if plain.exists() else plain.with_suffix(".gz")).read_bytes()


def _items(source: str, name: str, shape: tuple[int, ...]) -> bytes:
    """The content of one file, whose items must have this shape."""
    try:
        data = _fetch(source, name)
        if source == DEFAULT_SOURCE and hashlib.sha256(data).hexdigest() != _SHA256[name]:
            raise ValueError("its checksum is wrong")
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        header = struct.Struct(f">{2 + len(shape)}I")
        magic, count, *found = header.unpack_from(data)
        if (magic, tuple(found)) != (0x801 + len(shape), shape) or len(data) - header.size != count * math.prod(shape):
            raise ValueError("it is cut short, or not an idx file of MNIST's shape")
    except (*web.FAULTS, ValueError, EOFError, struct.error, zlib.error) as error:
        raise FleetError(without_logins(f"The head cannot read {name} from {source}: {error}. {_ADVICE}")) from None
    return data[header.size :]


def load(source: str) -> dict[str, bytes]:
    """`train_images`, `train_labels`, `test_images` and `test_labels`, with one byte for each pixel or label."""
    source = source.rstrip("/") or DEFAULT_SOURCE
    data = {}
    for part, prefix, most in _PARTS:
        images = _items(source, f"{prefix}-images-idx3-ubyte", (28, 28))
        labels = _items(source, f"{prefix}-labels-idx1-ubyte", ())
        if not labels or len(images) != len(labels) * 28 * 28 or max(labels) > 9:
            problem = f"The {prefix} files in {source} do not hold one label from 0 to 9 for each image."
            raise FleetError(without_logins(f"{problem} {_ADVICE}"))
        data.update({f"{part}_images": images[: most * 28 * 28], f"{part}_labels": labels[:most]})
    return data
