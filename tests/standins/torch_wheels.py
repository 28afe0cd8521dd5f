"""Stand-ins for PyTorch's builds: small wheels that have its version, and as much of it as gpufleet's proof calls."""

import zipfile
from pathlib import Path

_SOURCE = """
import ctypes
__version__ = {version!r}

class Tensor:
    def __init__(self, size, value):
        self.size, self.value = size, value
    def __matmul__(self, other):
        return Tensor(self.size, self.size * self.value * other.value)
    def sum(self):
        return self.size**2 * self.value

def ones(size, _, device):
    assert "+cu" in __version__, "Torch not compiled with CUDA enabled"
    assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0, "No CUDA GPUs are available"
    return Tensor(size, 1)
"""


def write(folder: Path, version: str, platform: str = "linux_x86_64") -> None:
    info, tag = f"torch-{version}.dist-info", f"py3-none-{platform}"
    files = {
        "torch/__init__.py": _SOURCE.format(version=version),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/RECORD": "",
    }
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"torch-{version}-{tag}.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
