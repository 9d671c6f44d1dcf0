"""Times cuSOLVER and cuBLAS, through PyTorch, on factorisations and batches of solves: python3 solvers.py"""

import statistics
import time
from collections.abc import Callable

import torch  # type: ignore[import-not-found]


def report(name: str, run: Callable[[], object], repeats: int = 7) -> None:
    times = []
    for _ in range(repeats + 2):
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    print(f"{name}: {1e3 * statistics.median(times[2:]):.2f} ms")


def random(*shape: int) -> torch.Tensor:
    return 2 * torch.rand(*shape, dtype=torch.float64, device="cuda") - 1


def factorisations(order: int) -> None:
    a = random(order, order)
    definite = a @ a.T + order * torch.eye(order, dtype=a.dtype, device="cuda")
    report(f"LU {order} f64", lambda: torch.linalg.lu_factor(a))
    report(f"Cholesky {order} f64", lambda: torch.linalg.cholesky(definite))


def small_solves(order: int) -> None:
    count = 2**26 // order**2
    a, b = random(count, order, order), random(count, order, 1)
    report(f"{count} solves of size {order} f64", lambda: torch.linalg.solve_ex(a, b))
    if order in (8, 32):
        report(f"{count} inverses of size {order} f64", lambda: torch.linalg.inv_ex(a))


def main() -> None:
    print(torch.cuda.get_device_name())
    for order in (8192, 8191, 2048):
        factorisations(order)
    for order in (8, 32, 3, 16, 48):
        small_solves(order)


if __name__ == "__main__":
    main()
