"""Times the CUDA peers on the ensemble workloads.

It needs an NVIDIA GPU, nvcc, CuPy and JAX, and from PyPI cubie 0.17 and gradsolve 0.2.1. GRADSOLVE
runs only the Lorenz workload. Each run compiles in a process of its own, all at once, and then has
the card to itself.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import numpy as np
from workloads import SIZES, Workload

WORKLOADS = "lorenz vanderpol robertson pollution pleiades repressor neuron ring64 cascade60 irregular100"


@dataclass
class Runs:
    """A run with its operands on the device, a run from host to host, and what they find."""

    on_device: Callable[[], object]
    on_host: Callable[[], object]
    checked_ends: Any
    mean_accepted_steps: float | None = None


def for_sympy(text: str) -> str:
    return re.sub(r"\b(beta|gamma|NO|CO|O3)\b", r"\1_", text).replace("^", "**")


def cubie_runs(workload: Workload, await_turn: Callable[[], None]) -> Runs:
    import cubie
    import cupy

    file, solve, end, values = workload.file, workload.solve, workload.end, workload.values
    lines = [for_sympy(f"{name} = {text}") for name, text in file.get("let", {}).items()]
    lines += [f"d{for_sympy(name)} = {for_sympy(file['equations'][name])}" for name in file["states"]]
    starts = {for_sympy(name): value for name, value in file["states"].items()}
    parameters = {for_sympy(name): value for name, value in file["parameters"].items()}
    system = cubie.create_ODE_system(
        lines, precision=np.float64, states=starts, parameters=parameters, name=workload.name
    )
    tolerances = {"rtol": solve["rtol"], "atol": solve["atol"], "dt_min": 1e-13, "dt_max": end}
    outputs = ["state", "iteration_counters"] if workload.is_sized else ["state"]
    solver = cubie.Solver(system, algorithm=solve["method"], output_types=outputs, **tolerances)
    # Nothing is launched yet: a large model's kernel holds gigabytes of the card from its first launch on.
    solver.compile({workload.swept: values})
    await_turn()

    result = solver.solve(None, {workload.swept: values}, duration=end)
    order = [label.split(" ")[0] for label in result.time_domain_legend.values()]
    ends = np.asarray(result.state)[-1][:, workload.checked].T[:, [order.index(name) for name in starts]]
    host = np.tile(np.array([starts[name] for name in order])[:, None], (1, len(values))), values[None, :]
    device = [cupy.asarray(array) for array in host]

    def on_device() -> None:
        solver.solve(*device, duration=end, on_device=True)
        cupy.cuda.runtime.deviceSynchronize()

    runs = Runs(on_device, lambda: solver.solve(*host, duration=end), ends)
    if workload.is_sized:
        _, _, attempts, rejections = np.asarray(result.iteration_counters).sum(axis=0).mean(axis=1)
        runs.mean_accepted_steps = float(attempts - rejections)
    return runs


def gradsolve_runs(workload: Workload, await_turn: Callable[[], None]) -> Runs:
    import gradsolve  # noqa: F401  (importing it switches JAX to f64)
    import jax
    from gradsolve.cuda import _ffi_bridge as bridge

    class Lorenz:
        name, dim, t0, t1, is_stiff = "diffeqgpu_lorenz", 3, 0.0, workload.end, False

    rtol, atol, values = workload.solve["rtol"], workload.solve["atol"], workload.values
    starts = np.tile(list(workload.file["states"].values()), (len(values), 1))
    kernel = jax.jit(bridge.make_runner("lorenz", 3, "float64", "cuda"), static_argnums=(2, 3, 4, 5))
    await_turn()
    device = jax.numpy.asarray(starts.T.copy()), jax.numpy.asarray(values)

    def on_host() -> Any:
        return bridge.solve_ffi(Lorenz(), starts, values[:, None], rtol=rtol, atol=atol, device="cuda")

    def on_device() -> None:
        jax.block_until_ready(kernel(*device, workload.end, rtol, atol, 100_000))

    return Runs(on_device, on_host, on_host()[0][workload.checked])


def median_ms(run: Callable[[], object]) -> float:
    """Of five runs after one that warms up, or of as many as start within two seconds."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 6 and sum(times) < 2):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


def measure(run: str, csv: Path, parent: Connection) -> None:
    """Tells the parent when it has compiled, waits for an answer, and tells it again when it is done."""
    warnings.simplefilter("ignore")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    peer, _, name = run.rpartition(":")
    peer, workload = peer or "cubie", Workload(name)

    def await_turn() -> None:
        parent.send("compiled")
        parent.recv()

    runs = {"cubie": cubie_runs, "gradsolve": gradsolve_runs}[peer](workload, await_turn)
    kernel = median_ms(runs.on_device)
    print(f"{peer} {workload.name}: kernel only {kernel:.1f} ms", end="", flush=True)
    if steps := runs.mean_accepted_steps:
        if not np.isfinite(runs.checked_ends).all():
            raise ArithmeticError("some members failed")
        states, members = len(workload.file["states"]), len(workload.values)
        cost = 1e9 * kernel / (states * members * steps)
        print(f", {steps:.1f} steps, {cost:.1f} ps a state and step", flush=True)
        with csv.open("a") as file:
            if file.tell() == 0:
                print("solver,model,states,members,steps,milliseconds,picoseconds", file=file)
            print(f"CuBIE,{workload.model},{states},{members},{steps:.1f},{kernel:.2f},{cost:.2f}", file=file)
    else:
        print(f", error {workload.error(runs.checked_ends):.1e}", end="", flush=True)
        print(f", host to host {median_ms(runs.on_host):.1f} ms", flush=True)
    parent.send("done")


def hears_from(child: Connection, seconds: float) -> bool:
    try:
        return child.poll(seconds) and bool(child.recv())
    except EOFError:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs",
        nargs="*",
        default=["workloads"],
        help="[gradsolve:]NAME, FILE.toml or MODEL@STATES; or the sets `workloads` (the default) and `sizes`",
    )
    parser.add_argument("--csv", type=Path, default="cost-by-size.csv", help="where sizes' costs are added")
    parser.add_argument("--compile-limit", type=float, default=240, help="seconds for all compiling")
    parser.add_argument("--run-limit", type=float, default=30, help="seconds for timing each run")
    arguments = parser.parse_args()
    sets = {
        "workloads": ["gradsolve:lorenz", *WORKLOADS.split()],
        "sizes": [f"{model}@{size}" for model, sizes in SIZES.items() for size in sizes],
    }

    context, began, waiting = multiprocessing.get_context("spawn"), time.monotonic(), {}
    for run in [run for word in arguments.runs for run in sets.get(word, [word])]:
        child, parent = context.Pipe()
        process = context.Process(target=measure, args=(run, arguments.csv, parent))
        process.start()
        parent.close()
        waiting[child] = run, process
    while waiting:
        is_late, compiled = time.monotonic() - began > arguments.compile_limit, wait(list(waiting), 0)
        # A timing needs idle cores, or it would count the wait for one.
        is_quiet = len(waiting) - len(compiled) <= (os.cpu_count() or 1) // 2
        for child in [child for child in waiting if is_late and child not in compiled]:
            run, process = waiting.pop(child)
            print(f"{run}: not compiled within {arguments.compile_limit:.0f} s", flush=True)
            process.kill()
        if child_in_turn := next((child for child in waiting if is_quiet and child in compiled), None):
            run, process = waiting.pop(child_in_turn)
            print(f"[{time.monotonic() - began:3.0f} s] ", end="", flush=True)
            if has_compiled := hears_from(child_in_turn, 0):
                child_in_turn.send("go")
            if not (has_compiled and hears_from(child_in_turn, arguments.run_limit)):
                print(f"\n{run}: failed, or took over {arguments.run_limit:.0f} s", flush=True)
            process.kill()
            process.join()
        time.sleep(0.05)


if __name__ == "__main__":
    main()
