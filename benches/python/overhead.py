"""Times the Lorenz workload from Python and from Rust, on the same devices.

It takes the path of the example `repeat`, built with the same profile as the package.
"""

import argparse
import asyncio
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import clotilla

LORENZ = Path(__file__).parents[2] / "tests" / "workloads" / "lorenz.toml"


def median_seconds(run: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(2 * runs):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[runs:])


async def median_awaited(scheduler: clotilla.Scheduler, sweep: clotilla.Sweep, runs: int) -> float:
    times = []
    for _ in range(2 * runs):
        start = time.perf_counter()
        await scheduler.submit(sweep)
        times.append(time.perf_counter() - start)
    return statistics.median(times[runs:])


def compare(program: Path, device: str, members: int, runs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "lorenz.toml")
        path.write_text(LORENZ.read_text().replace("8388609", str(members)))
        rust = float(subprocess.check_output([program, path, str(runs), device]))
        sweep = clotilla.Sweep.from_path(path)
    with clotilla.Scheduler(devices=device) as scheduler:
        scheduler.prepare(sweep)
        times = {
            "run": median_seconds(lambda: scheduler.run(sweep), runs),
            "await": asyncio.run(median_awaited(scheduler, sweep, runs)),
            "run and a column": median_seconds(lambda: scheduler.run(sweep)["x"], runs),
        }
    each = [f"{name} {1e6 * (it - rust):+,.0f} µs ({it / rust:.3f}×)" for name, it in times.items()]
    print(f"{members:,} members on {device}: Rust {1e6 * rust:,.0f} µs; {'; '.join(each)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("cases", nargs="*", default=["host,32,1000", "host,1048577,9"], metavar="DEVICE,MEMBERS,RUNS")
    arguments = parser.parse_args()
    for device, members, runs in (case.split(",") for case in arguments.cases):
        compare(arguments.program.absolute(), device, int(members), int(runs))
