"""Times the Python package beside a loop over SciPy's `solve_ivp` and beside diffrax, on the same cores.

Each solver gets the loosest tolerance, from ten times the target error down in steps of √10, at which the workload's
17 reference members are within that error. SciPy and diffrax get a process on each core. All compile at once, and
then take the cores in turn. A time is from an array of parameters to an array of end states.
"""

import argparse
import math
import multiprocessing
import os
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from workloads import Workload

# From an array of the swept parameter and a relative tolerance, to each member's end state.
Solver = Callable[[Any, float], Any]
SECONDS = 0.7
FUNCTIONS = ["exp", "log", "sin", "cos", "sqrt", "tanh"]


def atol(workload: Workload, rtol: Any) -> Any:
    return rtol * workload.solve["atol"] / workload.solve["rtol"]


def right_side(workload: Workload, module: Any, collect: Callable[..., Any]) -> Any:
    """`f(t, y, swept)`, written as a user of SciPy or JAX would."""
    file = workload.file
    lines = [f"{', '.join(file['states'])}, = y"] + [f"{name} = {text}" for name, text in file.get("let", {}).items()]
    lines.append(f"return collect([{', '.join(file['equations'][name] for name in file['states'])}])")
    names = file["parameters"] | {name: getattr(module, name) for name in FUNCTIONS} | {"collect": collect}
    exec(f"def f(t, y, {workload.swept}):\n    " + "\n    ".join(lines).replace("^", "**"), names)  # noqa: S102
    return names["f"]


def scipy_solver(workload: Workload, method: str) -> Solver:
    from scipy.integrate import solve_ivp

    f, start = right_side(workload, math, list), list(workload.file["states"].values())

    def solve(values: Any, rtol: float) -> Any:
        settings = {"method": method, "rtol": rtol, "atol": atol(workload, rtol)}
        return np.array([solve_ivp(f, (0, workload.end), start, args=(it,), **settings).y[:, -1] for it in values])

    return solve


def diffrax_solver(workload: Workload, method: str) -> Solver:
    os.environ |= {"JAX_PLATFORMS": "cpu", "JAX_ENABLE_X64": "1"}
    import diffrax
    import jax
    import jax.numpy as jnp

    term, start = diffrax.ODETerm(right_side(workload, jnp, jnp.stack)), jnp.array([*workload.file["states"].values()])

    def one(value: Any, rtol: Any) -> Any:
        controller = diffrax.PIDController(rtol=rtol, atol=atol(workload, rtol))
        solver = getattr(diffrax, method)()
        settings = {"stepsize_controller": controller, "max_steps": 100_000, "throw": False}
        return diffrax.diffeqsolve(term, solver, 0.0, workload.end, None, start, value, **settings).ys[0]

    # One size of batch needs one compilation, and this one stays in the cache.
    batch, solve_batch = 1024, jax.jit(jax.vmap(one, (0, None)))

    def solve(values: Any, rtol: float) -> Any:
        batches = np.resize(values, (math.ceil(len(values) / batch), batch))
        return np.concatenate([solve_batch(it, rtol) for it in batches])[: len(values)]

    return solve


def clotilla_solver(workload: Workload, device: str) -> Solver:
    import clotilla

    scheduler = clotilla.Scheduler(devices=device)

    def solve(values: Any, rtol: float) -> Any:
        settings = workload.solve | {"rtol": rtol, "atol": atol(workload, rtol)}
        keys = workload.file | {"solve": settings, "sweep": {}, "members": {workload.swept: values}}
        result = scheduler.run(clotilla.Sweep.from_dict(keys), progress=False)
        return np.stack([result[state] for state in workload.file["states"]]).T

    return solve


SOLVERS = {"scipy": scipy_solver, "diffrax": diffrax_solver, "clotilla": clotilla_solver}


def pin(cores: list[int]) -> None:
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), cores)


def serve(pipe: Connection, name: str, kind: str, variant: str, cores: list[int], target: float) -> None:
    """Finds its tolerance, and when told solves ever more members until a run is long enough to time."""
    os.environ |= {"POCL_MAX_PTHREAD_COUNT": str(len(cores)), "OMP_NUM_THREADS": "1"}
    if kind == "clotilla":
        pin(cores)
    workload = Workload(name)
    solve, checked = SOLVERS[kind](workload, variant), workload.values[workload.checked]
    tolerances = [10 * target / 10 ** (half / 2) for half in range(12)]
    rtol, error = next((it, error) for it in tolerances if (error := workload.error(solve(checked, it))) <= target)
    pipe.send((rtol, error))
    pipe.recv()
    pin(cores)
    count, seconds = 4 if kind == "scipy" else 1024, 0.0
    while seconds < SECONDS / 2:
        count *= max(1, int(SECONDS / seconds)) if seconds else 1
        values = np.resize(workload.values[:: max(1, len(workload.values) // count)], count)
        start = time.perf_counter()
        solve(values, rtol)
        seconds = time.perf_counter() - start
    pipe.send(count / seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["lorenz", "robertson"])
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--error", type=float, default=1e-6)
    arguments = parser.parse_args()
    cores, context, entries = (
        sorted(os.sched_getaffinity(0))[: arguments.cores],
        multiprocessing.get_context("spawn"),
        [],
    )
    for name in arguments.workloads:
        is_stiff = Workload(name).solve["method"] == "rodas5p"
        peers = (
            [("scipy", "LSODA"), ("diffrax", "Kvaerno5")] if is_stiff else [("scipy", "DOP853"), ("diffrax", "Tsit5")]
        )
        for kind, variant in [("clotilla", "host"), ("clotilla", "cpu:0"), *peers]:
            pipes = []
            for own in [cores] if kind == "clotilla" else [[core] for core in cores]:
                ours, theirs = context.Pipe()
                context.Process(
                    target=serve, args=(theirs, name, kind, variant, own, arguments.error), daemon=True
                ).start()
                theirs.close()
                pipes.append(ours)
            entries.append((f"{name}: {kind} {variant}", pipes))
    settings = [[pipe.recv() for pipe in pipes] for _, pipes in entries]
    for (title, pipes), [(rtol, error), *_] in zip(entries, settings, strict=True):
        for pipe in pipes:
            pipe.send(None)
        rate = sum(pipe.recv() for pipe in pipes)
        print(f"{title}, rtol {rtol:.0e}, error {error:.1e}: {rate:,.0f} members/s", flush=True)


if __name__ == "__main__":
    main()
