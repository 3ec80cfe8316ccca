"""Kills the daemon while it writes its history, and times questions about a million jobs."""

from __future__ import annotations

import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from daemons import THREADFIT, family, started

KILLS = 100
RECORDS = 1_000_000
DAY = 86400


@contextmanager
def daemon(folder: Path, *options: str | Path) -> Iterator[int]:
    place = ["--listen=127.0.0.1:0", f"--socket={folder}/socket", f"--state-dir={folder}/state"]
    with started(THREADFIT, "daemon", *place, "--match=^brief_job$", "--interval=50ms", *options) as process:
        while jobs(folder, "--limit=1").returncode != 0:
            assert process.poll() is None, "the daemon did not start"
        yield process.pid


def jobs(folder: Path, *options: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([THREADFIT, "jobs", f"--socket={folder}/socket", *options], capture_output=True, text=True)


def finished(folder: Path) -> dict[str, float]:
    listed = json.loads(jobs(folder, "--format=json").stdout)["jobs"]
    return {job["id"]: job["cpu_seconds"] for job in listed if not job["running"]}


def kill_in_a_write(pid: int, log: Path) -> bool:
    """Kills both processes as soon as the log's file changes, which is between the pages of a transaction."""
    pids, before, deadline = family(pid), log.stat().st_mtime_ns, time.monotonic() + 2
    while (unchanged := log.stat().st_mtime_ns == before) and time.monotonic() < deadline:
        continue
    for each in reversed(pids):
        os.kill(each, signal.SIGKILL)
    return not unchanged


def survives_kills(folder: Path) -> bool:
    program = shutil.copy("/bin/sleep", folder / "brief_job")
    known: dict[str, float] = {}
    lost = in_writes = 0
    with started("sh", "-c", f"while :; do {program} 0.3 & sleep 0.03; done"):
        for _ in range(KILLS):
            with daemon(folder) as pid:
                time.sleep(random.uniform(0.05, 0.3))
                now = finished(folder)
                lost += sum(now.get(job) != seconds for job, seconds in known.items())
                known = now
                in_writes += kill_in_a_write(pid, folder / "state/history.db-wal")
    with closing(sqlite3.connect(folder / "state/history.db")) as file:
        intact = file.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        agrees = file.execute("SELECT count(*) = (SELECT sum(jobs) FROM hourly_totals) FROM jobs").fetchone() == (1,)
    set_aside = len(list(folder.glob("state/*damaged*")))
    print(f"{KILLS} kills, {in_writes} as it wrote: {lost} of {len(known)} finished jobs lost or changed, "
          f"{set_aside} files set aside, intact {intact}, totals agree {agrees}", flush=True)
    return lost == set_aside == 0 and intact and agrees and len(known) > KILLS


def fill(path: Path) -> None:
    """Copies one real record, for 300 users over the last week."""
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("PRAGMA cache_size = -500000")
        columns = [row[1] for row in file.execute("PRAGMA table_info(jobs)")]
        end = f"{time.time()} - {7 * DAY}.0 * (1 - n * 1.0 / {RECORDS})"
        varied = {
            "number": "NULL", "id": "'copy-' || n", "job": "n", "start_time": f"{end} - 600", "end_time": end,
            "uid": "2000 + n * 7919 % 300", "user": "'user' || n * 7919 % 300", "account": "'group' || n * 7919 % 30",
            "cpu_seconds": "600", "wasted_cpu_seconds": "n % 600", "useful_cpu_seconds": "600 - n % 600",
        }
        values = ", ".join(varied.get(column, column) for column in columns)
        file.execute(f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {RECORDS}) "
                     f"INSERT INTO jobs SELECT {values} FROM numbers, "
                     "(SELECT * FROM jobs WHERE NOT is_running LIMIT 1)")
        file.execute("INSERT OR IGNORE INTO diagnoses SELECT number, (SELECT json FROM diagnoses LIMIT 1) FROM jobs")


def answers_quickly(folder: Path) -> bool:
    fill(folder / "state/history.db")
    print(f"{RECORDS} records take {(folder / 'state/history.db').stat().st_size / 1e6:.0f} MB")
    (folder / "large.toml").write_text("history.max_megabytes = 5000\n")
    totals = [f"--since=7d --by={by} --format={form}" for by in ("user", "account") for form in ("text", "html")]
    others = ["--since=7d", "--user=2017 --format=json", "--since=7d --sort=wasted", "--format=csv", "765432"]
    seconds = {}
    with daemon(folder, "--config", folder / "large.toml"):
        for options in totals + others:
            start = time.perf_counter()
            answer = jobs(folder, *options.split())
            seconds[options] = time.perf_counter() - start
            assert answer.returncode == 0, answer.stderr
            print(f"jobs {options:44} {1e3 * seconds[options]:6.0f} ms", flush=True)
    return max(seconds[options] for options in totals) < 0.5


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        return 0 if all([survives_kills(Path(folder)), answers_quickly(Path(folder))]) else 1


if __name__ == "__main__":
    sys.exit(main())
