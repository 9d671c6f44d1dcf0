"""Times cuBLAS, through CuPy, on the dense linear-algebra benchmarks: python3 dense.py"""

import statistics
import time
from collections.abc import Callable

import cupy as cp  # type: ignore[import-not-found]


def median_seconds(run: Callable[[], object], repeats: int = 15) -> float:
    times = []
    for _ in range(repeats + 2):
        start = time.perf_counter()
        run()
        cp.cuda.runtime.deviceSynchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def gemm(dtype: str, m: int, n: int, k: int) -> None:
    a, b = cp.random.rand(m, k, dtype=dtype), cp.random.rand(k, n, dtype=dtype)
    print(f"gemm {m} x {n} x {k} {dtype}: {2 * m * n * k / median_seconds(lambda: a @ b) / 1e12:.1f} TFLOP/s")


def gemv(order: str) -> None:
    a = cp.asarray(cp.random.rand(16384, 16384, dtype="float32"), order=order)
    x = cp.random.rand(16384, dtype="float32")
    print(f"gemv 16384 float32, order {order}: {a.nbytes / median_seconds(lambda: a @ x) / 1e9:.0f} GB/s")


def main() -> None:
    print(cp.cuda.runtime.getDeviceProperties(0)["name"].decode())
    for dtype in ("float32", "float64"):
        gemm(dtype, 4096, 4096, 4096)
        gemm(dtype, 4093, 4099, 4091)
        gemm(dtype, 1024, 1024, 1024)
    gemv("C")
    gemv("F")


if __name__ == "__main__":
    main()
