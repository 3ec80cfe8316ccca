"""What watching costs jobs that keep switching between threads, as root and as an ordinary user.

One job runs throughout. Its speed in each watch is set against that just before and just after, which cancels drift.
"""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from daemons import BUILD, THREADFIT, free_address, scrape, started, total

USERS: dict[str, list[str]] = {
    "root": [],
    "an ordinary user": ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"],
}
PASSIVE = ["env", "-i", "OMP_WAIT_POLICY=PASSIVE"]
ON_ONE_CPU = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
JOBS: dict[str, tuple[list[str], list[str]]] = {
    "pipe ping-pong": (ON_ONE_CPU, []),
    "sleeping team, 20 us of work": ([*PASSIVE, "OMP_NUM_THREADS=2"], ["work=0.02"]),
    "sleeping team of 4, 100 us": ([*PASSIVE, "OMP_NUM_THREADS=4"], ["work=0.1"]),
    "sleeping team, a CPU to spare": ([*ON_ONE_CPU, *PASSIVE, "OMP_NUM_THREADS=2"], ["work=0.02"]),
}
BASELINE_SECONDS = 0.4
# With these the daemon samples a job for half of the time. By default it is at most 7% of a new job's first minute.
RAISED = 'interval = "1s"\n[probes]\nsweeps_between_profiles = 1\nbudget_cpus = 1.0\n'
TIMES_AS_OFTEN = 7

Job = subprocess.Popen[str]


def speed_during(job: Job, action: Callable[[], object]) -> float:
    def steps() -> int:
        assert job.stdin and job.stdout
        print(file=job.stdin, flush=True)
        return int(job.stdout.readline())

    before, start = steps(), time.perf_counter()
    action()
    return (steps() - before) / (time.perf_counter() - start)


def speed_for(job: Job, seconds: float) -> float:
    return speed_during(job, partial(time.sleep, seconds))


def report(title: str, job: Job, watches: int, watch: Callable[[], object], times_as_often: int = 1) -> None:
    """Gives the median, since a host's other guests can stall any one watch, with about two standard errors."""
    losses = []
    after = speed_for(job, BASELINE_SECONDS)
    for _ in range(watches):
        before, during, after = after, speed_during(job, watch), speed_for(job, BASELINE_SECONDS)
        losses.append(100 * (1 - 2 * during / (before + after)) / times_as_often)
    low, median, high = statistics.quantiles(losses)
    print(f"{title:64} loses {median:5.2f}% +- {1.86 * (high - low) / watches**0.5:.2f}", flush=True)


def diagnose(command: list[str]) -> None:
    status = subprocess.run(command, stdout=subprocess.DEVNULL).returncode
    assert status in (0, 1), "it judged nothing"


def under_diagnose(folder: str, watches: int) -> None:
    threadfit, program = (shutil.copy(path, folder) for path in (THREADFIT, BUILD / "tests/switch_job"))
    for name, (launcher, options) in JOBS.items():
        for who, user in USERS.items():
            with started(*user, *launcher, program, *options) as job:
                for seconds in (1, 3):
                    command = [*user, threadfit, "diagnose", f"--duration={seconds}s", "--socket", "", str(job.pid)]
                    report(f"{name}, {who}, {seconds} s", job, watches, partial(diagnose, command))


def under_daemon(folder: str, watches: int) -> None:
    """A minute's loss is far below the noise, so it is measured at a raised rate, from the daemon's start."""
    raised = Path(folder, "raised.toml")
    raised.write_text(RAISED)

    def watch() -> None:
        address = free_address()
        with started(THREADFIT, "daemon", "--listen", address, "--socket", "", f"--config={raised}"):
            time.sleep(3)
            assert total(scrape(address), "threadfit_workloads") == 1

    launcher, options = JOBS["pipe ping-pong"]
    with started(*launcher, BUILD / "tests/switch_job", *options) as job:
        report("pipe ping-pong, a minute under the daemon", job, watches, watch, TIMES_AS_OFTEN)


def main() -> None:
    watches = int(sys.argv[1]) if len(sys.argv) > 1 else 24
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        under_diagnose(folder, watches)
        under_daemon(folder, watches)


if __name__ == "__main__":
    main()
