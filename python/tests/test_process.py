"""Living in someone else's process: drivers, forks, signals and exit. Each test is a program of its own."""

import pytest
from conftest import Script


def test_a_driver_solves_and_leaves_signal_handlers_alone(script: Script) -> None:
    script("""
        import os, signal
        import numpy as np
        import clotilla

        def caught():
            mask = next(line for line in open("/proc/self/status") if line.startswith("SigCgt"))
            return [int(mask.split()[1], 16) >> (number - 1) & 1 for number in signals]

        signals, seen = [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP, signal.SIGUSR2], []
        for number in signals[:3]:
            signal.signal(number, lambda number, _: seen.append(number))
        before = caught()
        with clotilla.Scheduler(exclude="host") as scheduler:
            result = scheduler.run(clotilla.Sweep.from_dict(DECAY))
            a = clotilla.linalg.upload(np.arange(6.0).reshape(2, 3), scheduler=scheduler)
            product = a @ [1, 1, 1]
            assert [device["id"] for device in clotilla.devices()][:-1] == [it["id"] for it in scheduler.devices]
        del scheduler, a
        assert np.allclose(result["y"], 2 * np.exp([-1, -2, -3])) and product.tolist() == [3, 12]
        assert caught() == before
        for number in signals[:3] * 2:
            signal.raise_signal(number)
        assert seen == signals[:3] * 2
    """)


def test_pools_work_with_fork_and_spawn_while_the_parent_is_busy(script: Script) -> None:
    script("""
        import asyncio, multiprocessing
        import numpy as np
        import clotilla

        def solve(sweep):
            return clotilla.run(sweep), asyncio.run(clotilla.default_scheduler().submit(sweep))["y"]

        def use_the_parents():
            try:
                parents.run(sweep)
            except clotilla.Error as error:
                return str(error), inherited["y"]

        if __name__ == "__main__":
            sweep, parents = clotilla.Sweep.from_dict(DECAY), clotilla.default_scheduler()
            inherited = parents.run(sweep, device=parents.devices[0]["id"])
            exact = solve(sweep)[1]
            busy = parents.stream(clotilla.Sweep.from_dict(ENDLESS), device="host")
            next(busy)
            for method in ["fork", "spawn"]:
                with multiprocessing.get_context(method).Pool(2) as pool:
                    parts = pool.map(solve, [sweep[:1], sweep[1:]])
                    assert np.allclose(np.concatenate([result["y"] for result, _ in parts]), exact)
                    assert np.allclose(np.concatenate([y for _, y in parts]), exact)
                    if method == "fork":
                        message, y = pool.apply(use_the_parents)
                        assert "forked process" in message and np.allclose(y, exact)
            assert np.allclose(exact, 2 * np.exp([-1, -2, -3])) and len(next(busy)) > 0
    """)


@pytest.mark.parametrize("drivers", [False, True])
def test_the_interpreter_exits_with_work_in_flight(script: Script, drivers: bool) -> None:
    code = """
        import asyncio, threading, time
        import clotilla

        scheduler, endless = clotilla.Scheduler(), clotilla.Sweep.from_dict(ENDLESS)
        small = clotilla.Sweep.from_dict(DECAY)

        def again_and_again():
            while True:
                scheduler.run(small)["y"]

        stream = scheduler.stream(endless, device=scheduler.devices[0]["id"])
        next(stream)
        blocking, awaiting = lambda: scheduler.run(endless, device="host"), scheduler.submit(endless, device="host")
        for work in [again_and_again, blocking, lambda: asyncio.run(awaiting)]:
            threading.Thread(target=work, daemon=True).start()
        while scheduler.snapshot()["queued_tasks"] < 3:
            time.sleep(0.01)
        print("leaving")
    """
    assert script(code, drivers=drivers) == "leaving\n"
