"""Fixtures for every tier. Node-side unit tests load this under Python 3.9, so the lab is imported late."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from tests.lab import Lab

TESTS = Path(__file__).parent
ISOLATED_TIERS = (
    *("site", "stack", "health", "inventory", "upgrade", "install", "slurm"),
    *("aws", "awx", "determined", "kubernetes", "spark", "upstream", "slow", "gpu"),
)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--thorough", action="store_true", help="also run the long cases")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("thorough") and not item.config.getoption("thorough"):
        pytest.skip("a long case; add --thorough")
    if any(item.path.is_relative_to(TESTS / tier) for tier in ISOLATED_TIERS):
        from tests.lab import require_no_route_out

        require_no_route_out()


@pytest.fixture(scope="session")
def lab() -> Lab:
    from tests.lab import Lab

    return Lab()


@pytest.fixture(scope="session")
def make_fleet(lab, tmp_path_factory):
    from tests.lab.fleet import Fleet

    def make(head, *workers, **variables):
        sources = {"gpufleet_wheelhouse": lab.wheelhouse_url(), "gpufleet_repositories": lab.repositories}
        return Fleet(tmp_path_factory.mktemp("fleet"), head, list(workers), {**sources, **variables})

    return make
