"""How soon a glaring fault is reported: by `diagnose`, and by the default daemon, alone and beside 200 jobs."""

from __future__ import annotations

import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from daemons import BUILD, THREADFIT, await_total, free_address, scrape, started

CPUS = sorted(os.sched_getaffinity(0))
SPINNING: list[str] = ["taskset", "-c", str(CPUS[0]), "env", "-i", "OMP_NUM_THREADS=8", "GOMP_SPINCOUNT=INFINITE"]
TRIALS = 5
LOOKS = 50


def time_diagnose(program: str) -> None:
    with started(*SPINNING, program, "60") as job:
        time.sleep(0.5)
        for title, target in [("by its PID", [str(job.pid)]), ("unasked", list[str]())]:
            seconds = []
            for _ in range(LOOKS):
                start = time.perf_counter()
                report = subprocess.run([str(THREADFIT), "diagnose", *target], capture_output=True, text=True).stdout
                seconds.append(time.perf_counter() - start)
                assert "[oversubscription]" in report, report
            slow = sum(each > 0.5 for each in seconds)
            spread = f"median {statistics.median(seconds):.2f} s, at most {max(seconds):.2f}"
            print(f"diagnose, {title}: {spread}; {slow} of {LOOKS} over 0.5 s", flush=True)


def time_daemon(program: str, others: int) -> None:
    address = free_address()
    with ExitStack() as stack:
        on_last_cpu = ["taskset", "-c", str(CPUS[-1]), "nice", "-n", "19", "env", "-i", "OMP_NUM_THREADS=1"]
        for _ in range(others):
            stack.enter_context(started(*on_last_cpu, BUILD / "tests/omp_job", "600"))
        stack.enter_context(started(THREADFIT, "daemon", "--listen", address, "--socket", ""))
        await_total(address, "threadfit_workloads", others)
        for trial in range(TRIALS):
            time.sleep(5 + 0.3 * trial)  # so that jobs start at all points between two sweeps
            start, listed = time.perf_counter(), 0.0
            with started(*SPINNING, program, "90"):
                while not re.search(r'threadfit_finding{workload="slow_job[^}]*oversub', metrics := scrape(address)):
                    if not listed and 'workload="slow_job' in metrics:
                        listed = time.perf_counter() - start
                    assert time.perf_counter() - start < 90, "it was never exported"
                    time.sleep(0.2)
            named = f"had its own series after {listed:.1f} s, " if listed else ""
            seconds = time.perf_counter() - start
            print(f"daemon, beside {others} jobs: {named}exported after {seconds:.1f} s", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = shutil.copy(BUILD / "tests/omp_job", str(Path(folder, "slow_job")))
        time_diagnose(program)
        time_daemon(program, 0)
        time_daemon(program, 200)


if __name__ == "__main__":
    main()
