"""What a lab serves, and under which path."""

import shutil
from pathlib import Path

from tests.lab.cache import exclusively
from tests.lab.fetch import debs, wheelhouses
from tests.lab.fetch.apt_vendors import apt_vendors
from tests.lab.fetch.determined import determined
from tests.lab.fetch.dnf_image import dnf_image
from tests.lab.fetch.helm import helm
from tests.lab.fetch.images import bare_image
from tests.lab.fetch.kubernetes import kubernetes
from tests.lab.fetch.machine import install_missing_programs
from tests.lab.fetch.pythons import uv_python
from tests.lab.fetch.ray_image import ray_image
from tests.lab.fetch.repositories import repository
from tests.lab.fetch.rpm_repositories import rpm_repositories
from tests.lab.fetch.slurm import slurm_repositories
from tests.lab.fetch.spark import spark
from tests.lab.fetch.standin_packages import standin_packages
from tests.lab.fetch.training import cpu_torch, digits_wheel, job_wheelhouse
from tests.lab.fetch.vendors import vendor_list
from tests.lab.layout import RAY_VERSIONS, RELEASES
from tests.lab.systems import SYSTEMS


def fetch_everything(
    *,
    real_driver: bool,
    training: bool = False,
    schedulers: bool = False,
    with_determined: bool = False,
    with_spark: bool = False,
) -> dict[str, Path]:
    # Labs may start together, and apt takes one caller at a time.
    with exclusively("machine"):
        install_missing_programs()
    served = {}
    for image in RELEASES:
        served[f"images/{image}"] = bare_image(image)
    for image, system in SYSTEMS.items():
        if not system.uses_rpm:
            everyday = debs.real_packages(system.base, system.base, debs.EVERYDAY_PACKAGES[system.base])
            served[f"apt/{image}"] = repository(image, image, [everyday, *standin_packages(image)])
    served["images/dnf"] = dnf_image()
    served |= apt_vendors() | rpm_repositories()
    served["vendors.json"] = vendor_list()
    for version in RAY_VERSIONS:
        served[f"wheels/{version}"] = wheelhouses.ray_wheelhouse(version)
    served["wheels/extra"] = wheelhouses.extra_wheelhouse()
    served["wheels/controller"] = wheelhouses.controller_wheelhouse()
    served["simple"] = wheelhouses.simple_index()
    served["images/ray"] = ray_image()
    if shutil.which("micromamba"):
        served["python"] = uv_python()
    if training and shutil.which("micromamba"):
        served |= {"torch": cpu_torch(), "wheels/digits": digits_wheel(), "wheels/job": job_wheelhouse()}
    if schedulers:
        served |= slurm_repositories()
        served |= kubernetes() | helm()
    if with_determined:
        served |= determined()
    if with_spark:
        served |= spark()
    if real_driver:
        packages = debs.EVERYDAY_PACKAGES["debian12"] + debs.DRIVER_PACKAGES + debs.LEGACY_PACKAGES + debs.VM_PACKAGES
        real = debs.real_packages("real-driver", "debian12", packages)
        served["apt/debian12-real-driver"] = repository("real-driver", "debian12", [real])
    return served
