"""Starts daemons on loopback, and measures what all of their processes cost."""

from __future__ import annotations

import re
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
THREADFIT = BUILD / "threadfit"
LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def started(*command: str | Path) -> Iterator[subprocess.Popen[str]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, text=True, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def thread_farm(processes: int, threads: int, active_percent: int) -> Iterator[int]:
    with started(BUILD / "tests/thread_farm", str(processes), str(threads), str(active_percent)) as farm:
        assert farm.stdout
        for _ in range(processes):
            if farm.stdout.readline().strip() != "ready":
                raise RuntimeError("the thread farm did not start")
        yield farm.pid


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def scrape(address: str) -> str:
    with LOOPBACK.open(f"http://{address}/metrics", timeout=20) as reply:
        return str(reply.read().decode())


def total(metrics: str, name: str) -> float:
    return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)$", metrics, re.MULTILINE)))


def await_total(address: str, name: str, least: int) -> None:
    for _ in range(40):
        time.sleep(0.5)
        try:
            if total(scrape(address), name) >= least:
                return
        except OSError:
            continue
    raise RuntimeError(f"{name} never reached {least}")


def family(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(member for path in lists for child in path.read_text().split() for member in family(int(child)))]


def cpu_seconds(pids: list[int]) -> float:
    # The id of a process's CPU clock, as clock_getcpuclockid(3) builds it.
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def memory_mib(pids: list[int]) -> float:
    rollups = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(map(int, re.findall(r"^Pss: +(\d+)", rollups, re.MULTILINE))) / 1024
