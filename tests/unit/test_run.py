"""The runner of the tiers."""

import sys
import tempfile

import pytest

from tests import run

# Ends well only if the other one is running too.
MEET = """
import pathlib, sys, time
mine, other = map(pathlib.Path, sys.argv[1:])
print(mine.name, "came", flush=True)
mine.touch()
deadline = time.monotonic() + 60
while not other.exists() and time.monotonic() < deadline:
    time.sleep(0.01)
print(mine.name, "met" if other.exists() else "missed", other.name)
"""


def outcome(commands, options=()):
    with tempfile.TemporaryFile("a+") as output:
        result = run.run_tier(run.Tier("some", lambda: commands, commands_at_once=2), options, output)
        output.seek(0)
        return result, output.read()


def test_commands_run_side_by_side_and_print_in_one_piece(tmp_path):
    a, b = str(tmp_path / "a"), str(tmp_path / "b")
    result, said = outcome([(sys.executable, "-c", MEET, a, b), (sys.executable, "-c", MEET, b, a)])
    assert result.status == "pass"
    assert "a came\na met b\n" in said
    assert "b came\nb met a\n" in said


@pytest.mark.parametrize(
    ("codes", "options", "status"),
    [
        ([0, 1], [], "fail"),
        ([0, 5], [], "fail"),
        ([0, 5], ["-k", "one"], "pass"),
        ([5, 5], ["-k", "none"], "fail"),
        ([0, 1], ["-k", "one"], "fail"),
    ],
)
def test_a_part_may_select_no_test_only_if_options_select_some_elsewhere(codes, options, status):
    assert outcome([("sh", "-c", f"exit {code}") for code in codes], options)[0].status == status
