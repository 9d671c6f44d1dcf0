"""The peers of the example `sparse_solvers`.

python3 sparse_solvers.py multigrid [SIDE]                            PyAMG's set-up and solve
sparse_solvers spectra *.mtx | python3 sparse_solvers.py spectra      our values against SciPy's
"""

import functools
import json
import sys
import time

import numpy as np
import scipy.io
import scipy.linalg


def multigrid(side: int) -> None:
    import pyamg

    a = pyamg.gallery.poisson((side,) * 3, format="csr")
    start = time.perf_counter()
    solver = pyamg.smoothed_aggregation_solver(a)
    built = time.perf_counter()
    print(f"Poisson {side}^3: PyAMG {pyamg.__version__} set-up {built - start:.2f} s", flush=True)
    residuals: list[float] = []
    solver.solve(np.ones(side**3), tol=1e-8, accel="cg", residuals=residuals)
    print(f"{len(residuals) - 1} iterations of CG in {time.perf_counter() - built:.2f} s")


@functools.cache
def spectrum(path: str, is_singular: bool) -> list[float]:
    """All eigenvalues or singular values, in ascending order."""
    a = scipy.io.mmread(path).toarray().astype(float)
    return sorted(scipy.linalg.svdvals(a) if is_singular else scipy.linalg.eigvalsh(a))


def spectra() -> bool:
    """Whether every search converged to SciPy's values, within SciPy's own rounding."""
    all_agree = True
    for line in sys.stdin:
        found = json.loads(line)
        values = np.array(spectrum(found["file"], found["search"] == "singular"))
        expected = (values if found["search"].startswith("smallest") else values[::-1])[: len(found["values"])]
        errors = np.abs(found["values"] - expected)
        agrees = found["stop_reason"] == "converged" and bool(errors.max() <= 1e-13 * np.abs(values).max())
        all_agree &= agrees
        print(
            f"{found['file'].rsplit('/', 1)[-1]}, {found['search']}, on {found['device']}: {found['stop_reason']} "
            f"after {found['iterations']}, relative difference {np.max(errors / np.abs(expected)):.1e}"
            + ("" if agrees else ", WRONG")
        )
    return all_agree


if __name__ == "__main__":
    if sys.argv[1] == "multigrid":
        multigrid(int(sys.argv[2]) if sys.argv[2:] else 200)
    else:
        sys.exit(not spectra())
