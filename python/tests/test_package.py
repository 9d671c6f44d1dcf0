"""What the package ships and shows: its command, stubs, docstrings, manual and notebook."""

import doctest
import inspect
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from conftest import ROOT, WATCHDOG_SECONDS, Command, Script

import clotilla


def python_blocks(path: Path) -> list[str]:
    return re.findall(r"```python\n(.*?)```", path.read_text(), re.DOTALL)


def test_the_command_solves_and_writes_a_job_script_that_starts_it(command: Command, tmp_path: Path) -> None:
    assert command("--version").stdout == f"clotilla {clotilla.__version__}\n"
    assert command("new", "my.toml").returncode == 0
    job = command("slurm", "my.toml", "--out", "run", "--jobs", "2", "--dry-run").stdout
    words = shlex.split(job.partition("\nexec ")[2])
    launcher = words[: words.index("sweep")]
    listed = subprocess.check_output([*launcher, "devices", "--json", "--device=host"], timeout=WATCHDOG_SECONDS)
    assert json.loads(listed)[0]["id"] == "host"


def test_the_command_starts_without_numpy(script: Script) -> None:
    script("import sys, clotilla.__main__; assert 'numpy' not in sys.modules")


@pytest.mark.parametrize("drivers", [False, True])
def test_the_readmes_example_runs(script: Script, drivers: bool) -> None:
    (example,) = python_blocks(ROOT / "README.md")
    assert script(example, drivers=drivers)


def test_the_manuals_examples_run(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(ROOT)
    exec("\n".join(python_blocks(ROOT / "docs" / "python.md")), {})  # noqa: S102
    assert doctest.testmod(clotilla) == (0, 3)


def test_the_notebook_runs(tmp_path: Path) -> None:
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    client = nbclient.NotebookClient(notebook, timeout=WATCHDOG_SECONDS, resources={"metadata": {"path": tmp_path}})
    client.create_kernel_manager().ip = "127.0.0.1"
    outputs = [output for cell in client.execute().cells for output in cell.get("outputs", [])]
    assert any(" members/s" in str(output) for output in outputs), "a progress bar"
    assert any("image/png" in output.get("data", {}) for output in outputs)


def test_all_that_is_public_has_a_docstring() -> None:
    for module in (clotilla, clotilla.linalg, clotilla.dask):
        for name in module.__all__:
            item = getattr(module, name)
            members = vars(item).items() if inspect.isclass(item) else []
            lacking = [it for it, member in [(name, item), *members] if it[0] != "_" and not member.__doc__]
            assert not lacking, name


def test_the_stub_has_the_extension_modules_names() -> None:
    stub = Path(clotilla.__file__).with_name("_native.pyi").read_text()
    native = sys.modules["clotilla._native"]
    classes = [item for item in vars(native).values() if inspect.isclass(item)]
    found = {name for item in [native, *classes] for name in vars(item) if not name.startswith("_")}
    assert found == {*re.findall(r"(?:def|class) ([^_\W]\w*)", stub), "VERSION"}
