"""What the tests share. Most run on the host device alone, whose results have the same bits in every process."""

import os
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

import clotilla

ROOT = Path(__file__).parents[2]
# A process that takes longer than this has hung.
WATCHDOG_SECONDS = 300
CAPTURED: dict[str, Any] = {"capture_output": True, "text": True, "timeout": WATCHDOG_SECONDS}

Command = Callable[..., subprocess.CompletedProcess[str]]
Script = Callable[..., str]


def decay(**sections: Any) -> dict[str, Any]:
    """The keys of y' = -k y, with y(0) = 2, from 0 to 1."""
    solve = {"time": [0, 1], "rtol": 1e-9, "atol": 1e-12} | sections.pop("solve", {})
    return {"parameters": {"k": 1}, "states": {"y": 2}, "equations": {"y": "-k * y"}, "solve": solve} | sections


# Far more work than any test waits for on the host, in members that each end soon.
ENDLESS = {
    "parameters": {"w": 1},
    "states": {"x": 1, "v": 0},
    "equations": {"x": "v", "v": "-w * x"},
    "solve": {"time": [0, 50]},
    "sweep": {"w": {"linspace": [1, 2], "count": 20_000_000}},
}


@pytest.fixture(scope="session", autouse=True)
def scheduler(tmp_path_factory: pytest.TempPathFactory) -> Iterator[clotilla.Scheduler]:
    os.environ["CLOTILLA_CACHE_DIR"] = str(tmp_path_factory.mktemp("kernels"))
    with clotilla.Scheduler(devices="host") as scheduler:
        clotilla.set_default_scheduler(scheduler)
        yield scheduler


@pytest.fixture
def command(tmp_path: Path) -> Command:
    """Runs the package's own command in the test's folder."""

    def run(*arguments: object) -> subprocess.CompletedProcess[str]:
        words = [sys.executable, "-m", "clotilla", "--device=host", *map(str, arguments)]
        return subprocess.run(words, cwd=tmp_path, check=False, **CAPTURED)

    return run


@pytest.fixture
def script(tmp_path: Path) -> Script:
    """Runs a program in a new interpreter, which must end well and quietly. Gives its output.

    It sees PoCL, or with `CLOTILLA_TEST_DRIVERS=system` every driver, unless `drivers` is false.
    """

    def run(code: str, *, drivers: bool = True) -> str:
        environment, vendors = dict(os.environ), tmp_path / f"vendors-{drivers}"
        vendors.mkdir(exist_ok=True)
        if drivers:
            (vendors / "pocl.icd").write_text(Path("/etc/OpenCL/vendors/pocl.icd").read_text())
        if not (drivers and environment.get("CLOTILLA_TEST_DRIVERS") == "system"):
            environment["OCL_ICD_VENDORS"] = f"{vendors}/"
            environment.pop("OCL_ICD_FILENAMES", None)
        path = tmp_path / "program.py"
        path.write_text(f"DECAY = {decay(sweep={'k': [1, 2, 3]})}\nENDLESS = {ENDLESS}\n{textwrap.dedent(code)}")
        # From 3.12, Python warns of any fork beside threads.
        words = [sys.executable, "-Wignore::DeprecationWarning", path]
        ended = subprocess.run(words, cwd=tmp_path, env=environment, check=False, **CAPTURED)
        assert (ended.returncode, ended.stderr) == (0, ""), ended.stderr
        return ended.stdout

    return run
