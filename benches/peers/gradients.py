"""Times a peer on the gradient of the Lorenz workload, as `examples/gradients.rs` times ours.

For each member it is the derivative of x² + y² + z² at t = 1 by sigma, rho and beta, in f64, with
the operands and the results on the card. It needs an NVIDIA GPU, JAX, and from PyPI diffrax or
gradsolve 0.2.1. GRADSOLVE's time leaves out recording the steps, which is printed.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

START = (1.0, 0.0, 0.0)
TOLERANCES = {"rtol": 1e-6, "atol": 1e-9}


def rates(_t: Any, y: Any, p: Any) -> Any:
    return jnp.stack([p[0] * (y[1] - y[0]), y[0] * (p[1] - y[2]) - y[1], y[0] * y[1] - p[2] * y[2]])


def with_diffrax(_parameters: Any) -> Callable[[Any], Any]:
    import diffrax

    def size(p: Any) -> Any:
        solution = diffrax.diffeqsolve(
            diffrax.ODETerm(rates),
            diffrax.Tsit5(),
            0.0,
            1.0,
            None,
            jnp.asarray(START),
            p,
            max_steps=256,
            stepsize_controller=diffrax.PIDController(**TOLERANCES),
            adjoint=diffrax.ForwardMode(),
        )
        return jnp.sum(solution.ys[0] ** 2)

    gradient: Callable[[Any], Any] = jax.jit(jax.vmap(jax.jacfwd(size)))
    return gradient


def with_gradsolve(parameters: Any) -> Callable[[Any], Any]:
    import gradsolve

    class Lorenz:
        name, dim, t0, t1, is_stiff = "three_parameter_lorenz", 3, 0.0, 1.0, False
        f_jax = staticmethod(rates)

    began = time.perf_counter()
    starts = np.tile(START, (len(parameters), 1))
    ends = gradsolve.grad_closure(Lorenz(), starts, parameters, device="cuda", **TOLERANCES)
    print(f"recording took {time.perf_counter() - began:.1f} s")
    gradient: Callable[[Any], Any] = jax.jit(jax.grad(lambda p: jnp.sum(ends(p) ** 2)))
    return gradient


def main() -> None:
    peers = {"diffrax": with_diffrax, "gradsolve": with_gradsolve}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("--members", type=int, default=262_145)
    arguments = parser.parse_args()

    jax.config.update("jax_enable_x64", True)
    rho = np.linspace(0, 21, arguments.members)
    parameters = np.column_stack([np.full_like(rho, 10.0), rho, np.full_like(rho, 8 / 3)])
    gradient, on_card = peers[arguments.peer](parameters), jnp.asarray(parameters)
    last = np.asarray(gradient(on_card)[-1])
    times = []
    for _ in range(5):
        began = time.perf_counter()
        jax.block_until_ready(gradient(on_card))
        times.append(time.perf_counter() - began)
    print(f"{arguments.peer}: {1e3 * statistics.median(times):.1f} ms; the last member's gradient is {last}")


if __name__ == "__main__":
    main()
