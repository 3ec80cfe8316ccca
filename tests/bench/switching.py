"""What watching costs jobs that keep switching between threads, as root and as an ordinary user."""

from __future__ import annotations

import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from daemons import BUILD, THREADFIT, await_total, free_address, started

USERS: dict[str, list[str]] = {
    "root": [],
    "an ordinary user": ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"],
}
PASSIVE = ["env", "-i", "OMP_WAIT_POLICY=PASSIVE"]
JOBS: dict[str, tuple[list[str], list[str]]] = {
    "pipe ping-pong": (["taskset", "-c", str(min(os.sched_getaffinity(0)))], []),
    "sleeping team, 20 us of work": ([*PASSIVE, "OMP_NUM_THREADS=2"], ["work=0.02"]),
    "sleeping team of 4, 100 us": ([*PASSIVE, "OMP_NUM_THREADS=4"], ["work=0.1"]),
}


def throughput(command: list[str], watcher: Callable[[int], list[str]] | None) -> float:
    with started(*command) as job, ExitStack() as stack:
        assert job.stdout
        while job.stdout.readline().strip() != "ready":
            continue
        if watcher:
            stack.enter_context(started(*watcher(job.pid)))
        line = job.stdout.readline()
    return float(line.removeprefix("throughput="))


def report(title: str, ratios: list[float]) -> None:
    margin = 2 * statistics.stdev(ratios) / len(ratios) ** 0.5
    print(f"{title:56} loses {100 * (1 - statistics.mean(ratios)):5.1f}% +- {100 * margin:.1f}", flush=True)


def under_diagnose(folder: str, pairs: int, seconds: int) -> None:
    threadfit, program = (shutil.copy(path, folder) for path in (THREADFIT, BUILD / "tests/switch_job"))
    for name, (launcher, options) in JOBS.items():
        for who, user in USERS.items():
            def watcher(pid: int) -> list[str]:
                return [*user, threadfit, "diagnose", f"--duration={seconds}s", "--socket", "", str(pid)]

            command = [*user, *launcher, program, f"seconds={seconds + 0.1}", *options]
            ratios = [throughput(command, watcher) / throughput(command, None) for _ in range(pairs)]
            report(f"{name}, {who}, {seconds} s", ratios)


def under_daemon(pairs: int) -> None:
    """Each new job gets the daemon's closest looks within these 10 s, so a minute's loss is smaller."""
    launcher, options = JOBS["pipe ping-pong"]
    command = [*launcher, str(BUILD / "tests/switch_job"), "seconds=10", *options]
    ratios = []
    for _ in range(pairs):
        address = free_address()
        with started(THREADFIT, "daemon", "--listen", address, "--socket", ""):
            await_total(address, "threadfit_sweeps_total", 1)
            watched = throughput(command, None)
        time.sleep(0.2)
        ratios.append(watched / throughput(command, None))
    report("pipe ping-pong, its first 10 s under the daemon", ratios)


def main() -> None:
    pairs = int(sys.argv[1]) if len(sys.argv) > 1 else 12
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        under_diagnose(folder, pairs, int(sys.argv[2]) if len(sys.argv) > 2 else 1)
    under_daemon(max(2, pairs // 3))


if __name__ == "__main__":
    main()
