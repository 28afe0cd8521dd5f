"""Debian's Slurm, in repositories of its own, so that a host sees it only when it joins a cluster."""

from pathlib import Path

from tests.lab.fetch.debs import real_packages
from tests.lab.fetch.pythons import old_python
from tests.lab.fetch.repositories import repository
from tests.lab.layout import RELEASES

PACKAGES = ("slurmctld", "slurmd", "slurm-client", "munge")
# What a shared cluster adds. The two module systems conflict, so each release gets one.
SITE_PACKAGES = {"debian12": ("slurmdbd", "mariadb-server", "lmod"), "debian13": ("environment-modules",)}


def slurm_repositories() -> dict[str, Path]:
    served = {"module-python": old_python()}
    for image in RELEASES:
        packages = real_packages(f"slurm-{image}", image, PACKAGES + SITE_PACKAGES[image])
        served[f"apt/slurm-{image}"] = repository(f"slurm-{image}", image, [packages])
    return served
