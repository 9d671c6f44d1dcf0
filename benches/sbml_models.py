"""Times sweeps of SBML models on a GPU.

The members are those of peers/biomodels.py, at rtol 1e-6 and atol 1e-12, and only their statistics are kept.
All kernels are first built at once. A time is from the first chunk's start to the last one's end.
"""

import argparse
import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from xml.etree import ElementTree


def swept(model: Path) -> tuple[str, float]:
    """The first global parameter that is not zero, and that no rule or initial assignment gives."""
    root = ElementTree.parse(model).getroot()
    givers = root.findall("*/{*}listOfRules/*") + root.findall("*/{*}listOfInitialAssignments/*")
    given = {element.get("variable") or element.get("symbol") for element in givers}
    parameters = root.findall("*/{*}listOfParameters/{*}parameter")
    values = ((element.attrib["id"], float(element.get("value", 0))) for element in parameters)
    return next((name, value) for name, value in values if value and name not in given)


def run(model: Path, members: int, arguments: argparse.Namespace) -> tuple[Any, float, float]:
    """Gives the summary of a sweep, and the seconds of its builds and of its chunks."""
    name, value = swept(model)
    with tempfile.TemporaryDirectory() as folder:
        file, trace = Path(folder) / "sweep.toml", Path(folder) / "trace.json"
        file.write_text(
            f"model = {json.dumps(str(model.resolve()))}\n[solve]\ntime = [0, 97.3]\nmethod = 'rodas5p'\n"
            f"rtol = 1e-6\natol = 1e-12\n"
            f"[sweep]\n{name} = {{ linspace = [{0.9 * value}, {1.1 * value}], count = {members} }}\n"
        )
        command = [arguments.clotilla, "sweep", file, "--device", arguments.device, "--json", "--trace", trace]
        summary = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        spans = [event for event in json.loads(trace.read_text())["traceEvents"] if "dur" in event]

    def seconds(name: str) -> float:
        own = [span for span in spans if span["name"] == name]
        return (max(it["ts"] + it["dur"] for it in own) - min(it["ts"] for it in own)) / 1e6 if own else 0

    return summary, seconds("build"), seconds("chunk")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clotilla", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--members", type=int, default=65_536)
    parser.add_argument("--device", default="gpu")
    arguments = parser.parse_args()
    arguments.clotilla = arguments.clotilla.resolve()
    with ThreadPoolExecutor(len(arguments.models)) as pool:
        builds = list(pool.map(lambda model: run(model, 2, arguments)[1], arguments.models))
    print("model,variables,build_s,ms,us_a_member")
    for model, build in zip(arguments.models, builds, strict=True):
        summary, _, seconds = run(model, arguments.members, arguments)
        figures = f"{build:.1f},{1e3 * seconds:.1f},{1e6 * seconds / arguments.members:.2f}"
        print(f"{model},{len(summary['states'])},{figures}", flush=True)


if __name__ == "__main__":
    main()
