"""Times cuSPARSE, through CuPy, on the sparse benchmarks: python3 sparse.py"""

import cupy as cp
import scipy.sparse
from cupyx.scipy.sparse import csr_matrix, linalg
from dense import median_seconds


def poisson(side: int) -> csr_matrix:
    """The seven-point Laplacian on a cube."""
    line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side))
    return csr_matrix(scipy.sparse.kronsum(scipy.sparse.kronsum(line, line), line, format="csr"))


def measure(side: int, a: csr_matrix) -> None:
    b = cp.ones(side**3)
    product = median_seconds(lambda: a @ b)
    solve = median_seconds(lambda: linalg.cg(a, b, rtol=0, atol=0, maxiter=100), 3)
    print(f"poisson {side}^3 float64: spmv {product * 1e3:.3f} ms, 100 CG iterations {solve * 1e3:.1f} ms")


def main() -> None:
    print(cp.cuda.runtime.getDeviceProperties(0)["name"].decode())
    for side in (200, 32):
        measure(side, poisson(side))


if __name__ == "__main__":
    main()
