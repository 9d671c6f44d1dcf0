"""Times a CUDA peer on one workload: python3 ensembles.py cubie|gradsolve WORKLOAD.toml

It needs an NVIDIA GPU, nvcc, CuPy and JAX, and from PyPI cubie 0.17 or gradsolve 0.2.1. GRADSOLVE
runs only the Lorenz workload. With a third argument it compiles, and then waits for a line on
standard input before it times anything, so that several peers can compile at once.
"""

import os
import re
import statistics
import sys
import time
import tomllib
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# A run with its operands on the device, a run from host to host, and the checked members' end states.
Runs = tuple[Callable[[], object], Callable[[], object], Any]


class Workload:
    def __init__(self, path: Path) -> None:
        self.name = path.stem
        self.file = tomllib.loads(path.read_text())
        self.solve = self.file["solve"]
        self.end = self.solve["time"][1]
        ((self.swept, axis),) = self.file["sweep"].items()
        spacing = "linspace" if "linspace" in axis else "geomspace"
        self.values = getattr(np, spacing)(*axis[spacing], axis["count"])
        self.checked = np.arange(17) * ((len(self.values) - 1) // 16)
        self.reference = np.loadtxt(path.with_suffix(".reference.csv"), delimiter=",", skiprows=1)[:, 1:]

    def error(self, ends: Any) -> float:
        distances = np.linalg.norm(ends - self.reference, axis=1)
        return float((distances / np.linalg.norm(self.reference, axis=1)).max())


def for_sympy(text: str) -> str:
    return re.sub(r"\b(beta|gamma|NO|CO|O3)\b", r"\1_", text).replace("^", "**")


def cubie_runs(workload: Workload) -> Runs:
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
    solver = cubie.Solver(system, algorithm=solve["method"], output_types=["state"], **tolerances)
    result = solver.solve(None, {workload.swept: values}, duration=end)
    order = [label.split(" ")[0] for label in result.time_domain_legend.values()]
    ends = np.asarray(result.state)[-1][:, workload.checked].T[:, [order.index(name) for name in starts]]
    host = np.tile(np.array([starts[name] for name in order])[:, None], (1, len(values))), values[None, :]
    device = [cupy.asarray(array) for array in host]

    def on_device() -> None:
        solver.solve(*device, duration=end, on_device=True)
        cupy.cuda.runtime.deviceSynchronize()

    return on_device, lambda: solver.solve(*host, duration=end), ends


def gradsolve_runs(workload: Workload) -> Runs:
    import gradsolve  # noqa: F401  (importing it switches JAX to f64)
    import jax
    from gradsolve.cuda import _ffi_bridge as bridge

    class Lorenz:
        name, dim, t0, t1, is_stiff = "diffeqgpu_lorenz", 3, 0.0, workload.end, False

    rtol, atol, values = workload.solve["rtol"], workload.solve["atol"], workload.values
    starts = np.tile(list(workload.file["states"].values()), (len(values), 1))
    kernel = jax.jit(bridge.make_runner("lorenz", 3, "float64", "cuda"), static_argnums=(2, 3, 4, 5))
    device = jax.numpy.asarray(starts.T.copy()), jax.numpy.asarray(values)

    def on_host() -> Any:
        return bridge.solve_ffi(Lorenz(), starts, values[:, None], rtol=rtol, atol=atol, device="cuda")

    def on_device() -> None:
        jax.block_until_ready(kernel(*device, workload.end, rtol, atol, 100_000))

    return on_device, on_host, on_host()[0][workload.checked]


def median_ms(run: Callable[[], object]) -> float:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    peer, workload = sys.argv[1], Workload(Path(sys.argv[2]))
    on_device, on_host, ends = {"cubie": cubie_runs, "gradsolve": gradsolve_runs}[peer](workload)
    if len(sys.argv) > 3:
        on_device()
        print("ready", flush=True)
        input()
    print(
        f"{peer} {workload.name}: kernel only {median_ms(on_device):.1f} ms, "
        f"host to host {median_ms(on_host):.1f} ms, error {workload.error(ends):.1e}"
    )
