"""Times sweeps of SBML models on one core, beside libRoadRunner.

It needs libroadrunner from PyPI. Each member scales the model's first constant parameter that is not zero by
0.9 to 1.1, runs to t = 97.3, and keeps the end. libRoadRunner solves a member at a time at rtol 1e-6 and
atol 1e-12. Our sweep takes the loosest tolerances at which its error is no larger. An error is the worst over
five members and all species, against libRoadRunner at rtol 1e-11, as a share of the species' largest value.
Times are CPU time, without loading the model.
"""

import argparse
import csv
import json
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import roadrunner

END = 97.3
CHECKED = np.linspace(0.9, 1.1, 5)
# Our rtol, loosest first. Both solvers have an atol of a millionth of it.
TOLERANCES = [1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9]
# Errors below this are the reference's own.
LEAST_ERROR = 1e-10
# These ids are spelt with a trailing underscore in a sweep.
RESERVED = {"t", "pi", "member", "status", "steps", "t_end"}


def spelt(name: str) -> str:
    return f"{name}_" if name in RESERVED else name


class Peer:
    """A model in libRoadRunner, with the parameter that is swept and the names that are compared."""

    def __init__(self, path: Path) -> None:
        self.runner = runner = roadrunner.RoadRunner(str(path))
        self.path, model = path, runner.model
        ruled = {*runner.getAssignmentRuleIds(), *runner.getRateRuleIds(), *runner.getInitialAssignmentIds()}
        self.name = next(name for name in model.getGlobalParameterIds() if name not in ruled and runner[name])
        self.value = runner[self.name]
        species = model.getFloatingSpeciesIds()
        self.compared = list(dict.fromkeys([*species, *runner.getRateRuleIds()]))
        if not self.compared:
            raise RuntimeError("no states")
        are_amounts = {name for name in species if runner.getHasOnlySubstanceUnits(name)}
        all_species = {*species, *model.getBoundarySpeciesIds()} - are_amounts
        runner.timeCourseSelections = [f"[{name}]" if name in all_species else name for name in self.compared]

    def start(self, factor: float, rtol: float) -> None:
        integrator = self.runner.integrator
        integrator.relative_tolerance, integrator.absolute_tolerance = rtol, rtol * 1e-6
        integrator.maximum_num_steps = 200_000
        self.runner.resetAll()
        self.runner[self.name] = self.value * factor

    def course(self, factor: float, rtol: float, points: int) -> Any:
        self.start(factor, rtol)
        return np.array(self.runner.simulate(0, END, points))

    def seconds_a_member(self, members: int) -> float:
        self.start(1, 1e-6)
        began = time.process_time()
        for factor in np.linspace(0.9, 1.1, members):
            self.runner.resetAll()
            self.runner[self.name] = self.value * factor
            self.runner.oneStep(0, END)
        return (time.process_time() - began) / members


def sweep(clotilla: Path, peer: Peer, rtol: float, members: int, *options: str) -> float:
    """Runs our sweep, and gives the CPU time of its process."""
    ends = sorted([0.9 * peer.value, 1.1 * peer.value], key=abs)
    text = (
        f"model = {json.dumps(str(peer.path.resolve()))}\n[solve]\ntime = [0, {END}]\nmethod = 'rodas5p'\n"
        f"rtol = {rtol}\natol = {rtol * 1e-6}\nmax_steps = 200000\n"
        f"[sweep]\n{spelt(peer.name)} = {{ linspace = {ends}, count = {members} }}\n[output]\nstates = []\n"
        "[output.values]\n" + "".join(f"end_{at} = '{spelt(name)}'\n" for at, name in enumerate(peer.compared))
    )
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "sweep.toml").write_text(text)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = [str(clotilla), "sweep", str(file), "--device", "host", "--threads", "1", *options]
        subprocess.run(command, check=True, capture_output=True, timeout=600)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def our_ends(clotilla: Path, peer: Peer, rtol: float) -> tuple[Any, float]:
    """The ends of the checked members, and their mean number of steps."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        sweep(clotilla, peer, rtol, len(CHECKED), "--out", file.name)
        rows = list(csv.DictReader(Path(file.name).read_text().splitlines()))
    ends = [[float(row[f"end_{at}"] or "nan") for at in range(len(peer.compared))] for row in rows]
    return np.array(ends), statistics.fmean(int(row["steps"]) for row in rows)


def compare(path: Path, arguments: argparse.Namespace) -> float:
    """Prints a model's row, and gives how many times faster we are."""
    peer, clotilla = Peer(path), arguments.clotilla.resolve()
    courses = np.array([peer.course(factor, 1e-11, 11) for factor in CHECKED])
    scales = np.abs(courses).max(axis=(0, 1)) + 1e-9

    def error(ends: Any) -> float:
        return float((np.abs(ends - courses[:, -1]) / scales).max())

    allowed = max(error(np.array([peer.course(factor, 1e-6, 2)[-1] for factor in CHECKED])), LEAST_ERROR)
    for rtol in TOLERANCES:
        ends, steps = our_ends(clotilla, peer, rtol)
        if error(ends) <= allowed:
            break
    else:
        raise RuntimeError(f"our error stays {error(ends):.1e}, above {allowed:.1e}")
    theirs = peer.seconds_a_member(arguments.peer_members)
    loading = sweep(clotilla, peer, rtol, 1)
    ours = max(sweep(clotilla, peer, rtol, arguments.members) - loading, 1e-3) / (arguments.members - 1)
    figures = f"{rtol:.0e},{steps:.0f},{allowed:.1e},{error(ends):.1e},{1e6 * theirs:.0f},{1e6 * ours:.1f}"
    print(f"{path},{len(peer.compared)},{figures},{theirs / ours:.1f}", flush=True)
    return theirs / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clotilla", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--members", type=int, default=4096)
    parser.add_argument("--peer-members", type=int, default=200)
    arguments, ratios = parser.parse_args(), []
    roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
    print("model,species,rtol,steps,peer_error,our_error,peer_us,our_us,ratio")
    for path in arguments.models:
        try:
            ratios.append(compare(path, arguments))
        except StopIteration:
            print(f"# {path}: no parameter to sweep", flush=True)
        except (RuntimeError, subprocess.SubprocessError) as error:
            print(f"# {path}: {error}", flush=True)
    deciles = statistics.quantiles(ratios, n=10)
    print(f"# {len(ratios)} models: median {deciles[4]:.1f}, a tenth below {deciles[0]:.1f}")


if __name__ == "__main__":
    main()
