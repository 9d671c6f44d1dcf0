"""Times the pinene fit beside SciPy's least_squares over solve_ivp, from the same starts.

    python3 fit.py CLOTILLA [--processes N] [--method NAME]

Both search the logarithms of the rates within the same bounds, and solve to the same tolerances. SciPy's time
is that of all its processes together, and clotilla gets one thread.
"""

import argparse
import csv
import json
import statistics
import subprocess
import tempfile
import time
import tomllib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares

FILE = Path(__file__).resolve().parents[2] / "examples" / "pinene.toml"
SWEEP = tomllib.loads(FILE.read_text())
DATA = np.loadtxt(FILE.with_name(SWEEP["data"]["file"]), delimiter=",", skiprows=1)
BOUNDS = np.log(list(SWEEP["fit"]["vary"].values())).T


def rates(_: float, y: np.ndarray, k1: float, k2: float, k3: float, k4: float, k5: float) -> list[float]:
    a, _b, c, _d, e = y.tolist()
    return [-(k1 + k2) * a, k1 * a, k2 * a - (k3 + k4) * c + k5 * e, k3 * c, k4 * c - k5 * e]


def residuals(logarithms: np.ndarray, method: str) -> np.ndarray:
    solve, initial, ks = SWEEP["solve"], list(SWEEP["states"].values()), tuple(np.exp(logarithms).tolist())
    solved = solve_ivp(rates, solve["time"], initial, method, DATA[:, 0], args=ks, rtol=solve["rtol"], atol=1e-9)
    return np.ravel(solved.y.T - DATA[:, 1:])


def fit_with_scipy(method: str, start: list[float]) -> tuple[float, float]:
    """The loss that one start reaches, and its seconds of CPU time."""
    began = time.process_time()
    found = least_squares(residuals, np.clip(np.log(start), *BOUNDS), bounds=BOUNDS, args=(method,))
    return 2 * found.cost, time.process_time() - began


def fit_with_clotilla(clotilla: str) -> tuple[float, list[dict[str, str]]]:
    """The median seconds of five fits, and the row of each start."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "starts.csv"
        command = [clotilla, "fit", str(FILE), "--json", "--device", "host", "--threads", "1", "--out", str(out)]
        seconds = [json.loads(subprocess.check_output(command))["seconds"] for _ in range(5)]
        return statistics.median(seconds), list(csv.DictReader(out.read_text().splitlines()))


def report(name: str, seconds: float, losses: list[float]) -> None:
    at_best = sum(loss <= min(losses) * (1 + 1e-5) for loss in losses)
    print(f"{name}: {seconds:.4g} s, least loss {min(losses):.6f}, reached by {at_best} of {len(losses)} starts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clotilla")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--method", action="append", help="of solve_ivp; default: RK45 and LSODA")
    arguments = parser.parse_args()
    ours, rows = fit_with_clotilla(arguments.clotilla)
    report("clotilla", ours, [float(row["loss"]) for row in rows])
    starts = [[float(row[f"{name}_start"]) for name in SWEEP["fit"]["vary"]] for row in rows]
    for method in arguments.method or ["RK45", "LSODA"]:
        with ProcessPoolExecutor(arguments.processes) as pool:
            losses, seconds = zip(*pool.map(partial(fit_with_scipy, method), starts), strict=True)
        report(f"SciPy with {method}", sum(seconds), list(losses))
        print(f"  {sum(seconds) / ours:.0f} times as long", flush=True)


if __name__ == "__main__":
    main()
