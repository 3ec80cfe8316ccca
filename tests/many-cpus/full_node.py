"""How soon the default daemon exports a new job's fault on a guest with many CPUs and 200 other jobs."""

from __future__ import annotations

import time

from guest import Guest

JOBS = 200
TRIALS = 5
PATIENCE_SECONDS = 120


def await_metric(guest: Guest, pattern: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not guest.run(f"wget -qO- http://127.0.0.1:9867/metrics >/tmp/metrics 2>&1; grep '{pattern}' /tmp/metrics"):
        if time.monotonic() > deadline:
            seen = guest.run("grep -E '^(wget|threadfit_workloads|threadfit_sweeps)' /tmp/metrics; tail /tmp/errors")
            raise TimeoutError(f"the daemon never exported {pattern}:\n{seen}")
        time.sleep(0.5)


def time_new_jobs(guest: Guest, cpus: int) -> None:
    """The guest is not slowed. Its jobs share two CPUs, since every busy vCPU takes the host's time from the daemon."""
    guest.run("cp /bin/team_job /bin/slow_job")
    other = f"OMP_NUM_THREADS=1 taskset -c {cpus - 1} team_job >/dev/null"
    guest.run(f"for i in $(seq {JOBS}); do {other} & done")
    guest.run("threadfit daemon --listen 127.0.0.1:9867 2>/tmp/errors &")
    await_metric(guest, f"^threadfit_workloads {JOBS}$")
    for trial in range(TRIALS):
        time.sleep(10 + trial)  # so that jobs start at all points between two sweeps
        start = time.monotonic()
        pid = guest.run("OMP_NUM_THREADS=8 GOMP_SPINCOUNT=INFINITE taskset -c 2 slow_job >/dev/null & echo $!")
        await_metric(guest, '^threadfit_finding{workload="slow_job[^}]*oversubscription')
        print(f"beside {JOBS} jobs on {cpus} CPUs: exported after {time.monotonic() - start:.1f} s", flush=True)
        guest.run(f"kill {pid}; wait {pid}")
        await_metric(guest, f"^threadfit_workloads {JOBS}$")
