"""Runs the time courses of the SBML Test Suite, from https://github.com/sbmlteam/sbml-test-suite.

Usage: sbml_suite.py PATH-TO-CLOTILLA PATH-TO-cases/semantic [--device WORD] [--every N]

Each case is solved at the highest level and version that it has, and compared by the suite's own tolerances.
"""

import argparse
import csv
import json
import math
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

RESERVED = {"t", "pi", "member", "status", "steps", "t_end"}


def read_settings(case: Path) -> dict[str, str]:
    lines = (case / f"{case.name}-settings.txt").read_text().splitlines()
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def ids(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def expressions(model: Path, settings: dict[str, str]) -> list[str]:
    """Each variable as the case wants it. A species of a submodel is taken as its own formulas mean it."""
    main = ElementTree.parse(model).findall("{*}model")[0]
    species = {it.get("id"): it for it in main.iterfind("{*}listOfSpecies/{*}species")}
    points = {it.get("id") for it in main.iterfind(".//{*}compartment") if it.get("spatialDimensions") == "0"}
    found = []
    for variable in ids(settings["variables"]):
        expression = variable + "_" * (variable in RESERVED)
        if variable in species and (compartment := species[variable].get("compartment")) not in points:
            is_amount = species[variable].get("hasOnlySubstanceUnits") == "true"
            if is_amount and variable in ids(settings["concentration"]):
                expression += f" / {compartment}"
            elif not is_amount and variable in ids(settings["amount"]):
                expression += f" * {compartment}"
        found.append(expression)
    return found


def sweep_file(model: Path, settings: dict[str, str]) -> str:
    start = float(settings["start"])
    end, count = start + float(settings["duration"]), int(settings["steps"]) + 1
    values = "".join(f'out_{place} = "{text}"\n' for place, text in enumerate(expressions(model, settings)))
    return (
        f"model = {json.dumps(str(model))}\n"
        f'[solve]\ntime = [0, {end}]\nmethod = "rodas5p"\nrtol = 1e-9\natol = 1e-12\n'
        f"[output]\nstates = []\nsave_at = {{ linspace = [{start}, {end}], count = {count} }}\n"
        f"[output.values]\n{values}"
    )


def difference(results: Path, case: Path, settings: dict[str, str]) -> str:
    """The first value that is outside the case's tolerances, if any."""
    expected = [row for row in csv.reader((case / f"{case.name}-results.csv").read_text().splitlines()) if row]
    for ours, theirs in zip(csv.DictReader(results.read_text().splitlines()), expected[1:], strict=True):
        for place, text in enumerate(theirs[1:]):
            found, right = float(ours[f"out_{place}"] or "nan"), float(text)
            room = float(settings["absolute"]) + float(settings["relative"]) * abs(right)
            if not (abs(found - right) <= room if math.isfinite(right) else repr(found) == repr(right)):
                return f"{expected[0][place + 1]} at t = {theirs[0]} is {found}, not {right}"
    return ""


def outcome(case: Path, clotilla: Path, device: str) -> tuple[str, str]:
    settings, model = read_settings(case), max(case.glob("*-sbml-l?v?.xml"))
    with tempfile.TemporaryDirectory() as folder:
        sweep, results = Path(folder, "sweep.toml"), Path(folder, "results.csv")
        sweep.write_text(sweep_file(model, settings))
        command = [str(clotilla), "sweep", str(sweep), "--device", device, "--out", str(results)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            return "refused" if done.returncode == 2 else "wrong", done.stderr.partition("\n")[0]
        cause = difference(results, case, settings)
    return "wrong" if cause else "right", cause


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clotilla", type=Path)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--device", default="host")
    parser.add_argument("--every", type=int, default=1)
    arguments = parser.parse_args()
    cases = sorted(file.parent for file in arguments.cases.resolve().glob("*/*-settings.txt"))
    # The cases of flux balance analysis have no span of time.
    cases = [case for case in cases if read_settings(case).get("duration")][:: arguments.every]
    counts: Counter[str] = Counter()
    with ThreadPoolExecutor() as pool:
        outcomes = pool.map(lambda case: outcome(case, arguments.clotilla.resolve(), arguments.device), cases)
        for case, (kind, cause) in zip(cases, outcomes, strict=True):
            counts[kind] += 1
            if cause:
                print(f"{case.name}: {kind}: {cause}", flush=True)
    print(json.dumps(counts))
    sys.exit(1 if counts["wrong"] or not counts else 0)


if __name__ == "__main__":
    main()
