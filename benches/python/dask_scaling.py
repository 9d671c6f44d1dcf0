"""Times one sweep on local Dask clusters of one-core workers, until its whole frame is in the client."""

import argparse
import statistics
import time
from pathlib import Path

import clotilla
from distributed import Client, LocalCluster

WORKLOADS = Path(__file__).parents[2] / "tests" / "workloads"


def seconds(sweep: clotilla.Sweep, workers: int, partitions: int, runs: int) -> float:
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=no_dashboard)
    with cluster, Client(cluster):
        clotilla.dask.sweep(sweep[: 16 * workers], devices="host").compute()
        times = []
        for _ in range(runs):
            start = time.perf_counter()
            assert len(clotilla.dask.sweep(sweep, partitions, devices="host").compute()) == len(sweep)
            times.append(time.perf_counter() - start)
    return statistics.median(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", default="neuron")
    parser.add_argument("--members", type=int, default=65536)
    parser.add_argument("--partitions", type=int, default=64)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("workers", type=int, nargs="*", default=[1, 2])
    arguments = parser.parse_args()
    whole = clotilla.Sweep.from_path(WORKLOADS / f"{arguments.workload}.toml")
    axes = {name: axis | {"count": arguments.members} for name, axis in whole.to_dict()["sweep"].items()}
    times = []
    for workers in arguments.workers:
        times.append(seconds(whole.replace(sweep=axes), workers, arguments.partitions, arguments.runs))
        print(f"{workers} workers: {times[-1]:.2f} s, {times[0] / times[-1]:.2f} times as fast", flush=True)
