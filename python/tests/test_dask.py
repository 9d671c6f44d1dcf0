"""Sweeps on a real cluster of two processes, on this machine's loopback address."""

import os
import signal
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import distributed
import numpy as np
import pandas as pd
import psutil
import pytest
from conftest import WATCHDOG_SECONDS, decay
from numpy.testing import assert_allclose
from test_results import STUDY

import clotilla
from clotilla import Sweep, _worker


@pytest.fixture(scope="module")
def client() -> Iterator[distributed.Client]:
    local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local)
    with cluster, distributed.Client(cluster) as client:
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [it for process in processes for it in process.net_connections() if it.status == "LISTEN"]
        assert {it.laddr.ip for it in sockets} == {"127.0.0.1"}
        yield client


def test_rows_events_and_statistics_are_those_of_one_process(client: distributed.Client) -> None:
    sweep = Sweep.from_toml(STUDY.format(precision="f64"))
    whole, on_host = clotilla.run(sweep), {"devices": "host"}
    frame = clotilla.dask.sweep(sweep, partitions=7, **on_host)
    assert (frame.npartitions, dict(frame.dtypes)) == (7, dict(whole.to_pandas().dtypes))
    pd.testing.assert_frame_equal(frame.compute(), whole.to_pandas(), check_exact=True)
    pd.testing.assert_frame_equal(clotilla.dask.sweep(sweep[5:8], **on_host).compute(), whole.to_pandas()[15:24])
    log = clotilla.dask.events(sweep, 5, **on_host).compute().reset_index(drop=True)
    pd.testing.assert_frame_equal(log, whole.events.to_pandas(), check_exact=True)
    statistics = clotilla.dask.statistics(sweep, 19, **on_host).compute()
    pd.testing.assert_frame_equal(statistics.to_pandas(), whole.statistics.to_pandas(), rtol=1e-9)


def test_each_worker_keeps_one_scheduler_on_its_own_cores(client: distributed.Client) -> None:
    def schedulers() -> list[Any]:
        from clotilla._worker import _shares

        return [(id(share.scheduler), share.scheduler.devices) for share in _shares.values()]

    def solve(count: int) -> dict[str, Any]:
        k = np.linspace(0, 1, count)
        frame = clotilla.dask.sweep(Sweep.from_dict(decay(members={"k": k})), partitions=16)
        assert_allclose(frame.y.compute(), 2 * np.exp(-k))
        return client.run(schedulers)

    first, second = solve(100), solve(5000)
    assert all(len(kept) <= 1 for kept in second.values())
    for worker, kept in first.items():
        cores = [(it["id"], it["compute_units"]) for _, found in kept for it in found if it["kind"] != "gpu"]
        assert all(units == 1 for _, units in cores), cores
        assert kept in ([], second[worker])


def test_a_worker_may_be_killed_halfway(client: distributed.Client, tmp_path: Path) -> None:
    sweep = Sweep.from_dict(decay(sample={"count": 2000, "vary": {"k": {"lognormal": [1, 0.5]}}}))

    def die_once(part: Any) -> Any:
        if 1000 in part.index and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    frame = clotilla.dask.sweep(sweep, partitions=16, devices="host")
    found = client.compute(frame.map_partitions(die_once, meta=frame._meta)).result(WATCHDOG_SECONDS)
    assert (tmp_path / "killed").exists()
    pd.testing.assert_frame_equal(found, clotilla.run(sweep).to_pandas(), check_exact=True)


def test_it_works_with_no_cluster() -> None:
    sweep = Sweep.from_dict(decay(sweep={"k": [1, 2, 3]}))
    frame = clotilla.dask.sweep(sweep, devices="host").compute(scheduler="threads")
    pd.testing.assert_frame_equal(frame, clotilla.run(sweep).to_pandas())
    with pytest.raises(clotilla.InputError, match="partitions"):
        clotilla.dask.sweep(sweep, partitions=0)


@pytest.mark.parametrize(("gpus", "counts"), [(1, [1, 0, 0]), (4, [4]), (4, [2, 2]), (3, [2, 1]), (2, [1, 1, 0, 0])])
def test_workers_divide_the_gpus(gpus: int, counts: list[int], monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    ids = {f"gpu:{number}" for number in range(gpus)}
    monkeypatch.setattr(_worker, "devices", lambda: [{"id": id, "kind": "gpu"} for id in sorted(ids)])
    monkeypatch.setattr(_worker, "_workers_on_machine", lambda _: len(counts))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    worker, shares = SimpleNamespace(scheduler=SimpleNamespace(address="cluster")), [_worker.Share() for _ in counts]
    used = [ids - set(_worker._devices_of_others(worker, share)) for share in shares]
    assert ([len(own) for own in used], set().union(*used)) == (counts, ids)
