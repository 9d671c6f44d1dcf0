"""Times one sweep on a local Dask cluster of ever fewer one-core workers, until its whole frame is in the client."""

import argparse
import statistics
import time
from pathlib import Path

import clotilla
from distributed import Client, LocalCluster

WORKLOADS = Path(__file__).parents[2] / "tests" / "workloads"


def seconds(sweep: clotilla.Sweep, partitions: int) -> float:
    start = time.perf_counter()
    assert len(clotilla.dask.sweep(sweep, partitions, devices="host").compute()) == len(sweep)
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", default="neuron")
    parser.add_argument("--members", type=int, default=65536)
    parser.add_argument("--partitions", type=int, default=16)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("workers", type=int, nargs="*", default=[1, 2])
    arguments = parser.parse_args()
    whole = clotilla.Sweep.from_path(WORKLOADS / f"{arguments.workload}.toml")
    axes = {name: axis | {"count": arguments.members} for name, axis in whole.to_dict()["sweep"].items()}
    sweep, counts, times = whole.replace(sweep=axes), sorted(arguments.workers), {}

    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=counts[-1], threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=no_dashboard)
    with cluster, Client(cluster) as client:
        client.run(__import__, "dask.dataframe")
        seconds(sweep[: 8 * counts[-1]], 8 * counts[-1])
        for count in reversed(counts):
            client.retire_workers(list(client.nthreads())[count:])
            assert len(client.nthreads()) == count
            times[count] = statistics.median(seconds(sweep, arguments.partitions) for _ in range(arguments.runs))
            print(f"{count} workers: {times[count]:.2f} s", flush=True)
        print("Speed against the fewest:", *(f"{times[counts[0]] / times[count]:.2f}" for count in counts), flush=True)
