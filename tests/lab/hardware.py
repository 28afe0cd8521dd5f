"""What a lab host is made of."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from tests.lab.systems import SYSTEMS


@dataclass(frozen=True)
class PciFunction:
    """One entry of a host's stand-in PCI bus. The default is an H100; without an address it takes the next slot."""

    vendor: int = 0x10DE
    device: int = 0x2330
    pci_class: int = 0x030200
    model: str = "NVIDIA H100 80GB HBM3"
    address: str | None = None


H100 = PciFunction()


@dataclass(frozen=True)
class HostSpec:
    name: str
    # debian12, debian13, ubuntu2204, ubuntu2404, rocky9 or amzn2023.
    image: str = "debian12"
    gpus: Sequence[PciFunction] = ()
    # Boot with nouveau on the GPUs, held by this many users, until a modprobe.d file blacklists it.
    nouveau_refcnt: int | None = None
    # Debian 12's real NVIDIA packages, modprobe and modinfo in place of stand-ins, in a lab made with --real-driver.
    real_driver: bool = False
    # Hosts that give the same name have the same /shared.
    shares: str = ""

    @property
    def repository(self) -> str:
        if self.real_driver:
            return f"apt/{self.image}-real-driver"
        system = SYSTEMS[self.image]
        return f"apt/{system.base if system.uses_rpm else self.image}"

    def hardware_json(self) -> str:
        functions = [
            {**asdict(function), "address": function.address or f"0000:00:{slot:02x}.0"}
            for slot, function in enumerate(self.gpus, start=6)
        ]
        return json.dumps(
            {"functions": functions, "nouveau_refcnt": self.nouveau_refcnt, "real_driver": self.real_driver}
        )
