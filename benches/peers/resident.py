"""Times a resident matrix times a host vector, with the result on the host: python3 resident.py"""

import statistics
import timeit
from collections.abc import Callable

import cupy as cp
import torch

SIZE = 2048


def measure(peer: str, product: Callable[[], object]) -> None:
    times = timeit.repeat(product, number=1, repeat=2000)
    median, tail = statistics.median(times), statistics.quantiles(times, n=100)[-1]
    print(f"{peer}: median {median * 1e6:.1f} us, 99th percentile {tail * 1e6:.1f} us")


def main() -> None:
    print(torch.cuda.get_device_name())
    a, x = torch.rand(SIZE, SIZE, device="cuda"), torch.ones(SIZE)
    measure("PyTorch", lambda: (a @ x.cuda()).cpu())
    b, y = cp.random.rand(SIZE, SIZE, dtype="float32"), x.numpy()
    measure("CuPy", lambda: (b @ cp.asarray(y)).get())


if __name__ == "__main__":
    main()
