"""A Dask worker's scheduler, and its share of the machine."""

import hashlib
import math
import multiprocessing
import os
import pickle
import tempfile
import threading
import weakref
from typing import Any

import distributed
import locket
from distributed.comm.addressing import get_address_host

from ._scheduler import Scheduler, devices


class Share:
    """What one worker keeps."""

    def __init__(self) -> None:
        self.settings = b""
        self.scheduler: Scheduler | None = None
        # The lock on each GPU that it has claimed, by the GPU's id. A worker that dies loses its locks.
        self.gpu_locks: dict[str, Any] = {}


_lock = threading.Lock()
_shares: "weakref.WeakKeyDictionary[object, Share]" = weakref.WeakKeyDictionary()


def worker_scheduler(settings: bytes) -> Scheduler:
    """The calling worker's scheduler for a pickled configuration and list of devices."""
    try:
        worker = distributed.get_worker()
    except ValueError:
        worker = None
    with _lock:
        share = _shares.setdefault(worker or multiprocessing.current_process(), Share())
        if share.scheduler is None or share.settings != settings:
            config, words = pickle.loads(settings)
            if worker:
                exclude = [] if words else _devices_of_others(worker, share)
                share.scheduler = Scheduler(config, devices=words, exclude=exclude, threads=worker.state.nthreads)
            elif multiprocessing.parent_process():
                # Dask's local pool has a process for each core.
                share.scheduler = Scheduler(config, devices=words or "host", threads=1)
            else:
                share.scheduler = Scheduler(config, devices=words)
            share.settings = settings
        return share.scheduler


def _devices_of_others(worker: Any, share: Share) -> list[str]:
    """Claims the worker's GPUs, and gives the ids of the devices that it must leave alone."""
    found = devices()
    gpus = [device["id"] for device in found if device["kind"] in ("gpu", "accelerator")]
    quota = math.ceil(len(gpus) / _workers_on_machine(worker)) if len(gpus) > 1 else 1
    for place, gpu in enumerate(gpus):
        if len(share.gpu_locks) < quota and gpu not in share.gpu_locks:
            lock = locket.lock_file(_lock_path(worker, gpu, place), timeout=0)
            try:
                lock.acquire()
                share.gpu_locks[gpu] = lock
            except locket.LockError:
                continue
    # A CPU's driver takes every core, whatever the scheduler's limit.
    too_wide = [it["id"] for it in found if it["kind"] == "cpu" and it["compute_units"] > worker.state.nthreads]
    return too_wide + [gpu for gpu in gpus if gpu not in share.gpu_locks]


def _workers_on_machine(worker: Any) -> int:
    hosts = [get_address_host(address) for address in distributed.get_client().nthreads()]
    return max(1, hosts.count(get_address_host(worker.address)))


def _lock_path(worker: Any, gpu: str, place: int) -> str:
    """The file by which the workers of one cluster claim a GPU. Slurm and dask-cuda number GPUs anew for each."""
    visible = [name for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]
    name = visible[place] if place < len(visible) else gpu
    identity = repr((worker.scheduler.address, os.environ.get("SLURM_JOB_ID"), name))
    return os.path.join(
        tempfile.gettempdir(), f"clotilla-gpu-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.lock"
    )
