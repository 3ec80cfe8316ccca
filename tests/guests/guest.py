"""A shell in an emulated machine without a network. Placement is real there; speed is not."""

from __future__ import annotations

import json
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from images import Image, make_initramfs

Json = dict[str, Any]

DONE = "@@done"
INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp /etc
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
for cpu in /sys/devices/system/cpu/cpu[1-9]*/online; do [ -e $cpu ] && echo 1 >$cpu; done
ip link set lo up
stty -echo
export PATH=/bin
echo {DONE}
while read -r line; do eval "$line" </dev/null; echo; echo {DONE}; done
"""


class GuestStopped(RuntimeError):
    """The guest died, or gave no reply in time."""


class Guest:
    def __init__(self, qemu: subprocess.Popen[str], reply_seconds: float) -> None:
        self.qemu = qemu
        self.reply_seconds = reply_seconds
        self.read_reply()

    def read_reply(self) -> str:
        assert self.qemu.stdout
        lines: list[str] = []
        watchdog = threading.Timer(self.reply_seconds, self.qemu.kill)
        watchdog.start()
        try:
            for line in self.qemu.stdout:
                if line.strip().endswith(DONE):
                    return "".join(lines).strip()
                lines.append(line)
        finally:
            watchdog.cancel()
        raise GuestStopped("the guest stopped:\n" + "".join(lines))

    def run(self, command: str) -> str:
        assert self.qemu.stdin
        print(command, file=self.qemu.stdin, flush=True)
        return self.read_reply()

    def threadfit(self, subcommand: str, arguments: str = "") -> Json:
        reply = self.run(f"threadfit {subcommand} --format json {arguments} 2>/tmp/errors")
        if not reply.startswith("{"):
            raise RuntimeError(reply + self.run("cat /tmp/errors"))
        return dict(json.loads(reply))

    @contextmanager
    def job(self, command: str, env: dict[str, str | None], cpus: str | None = None) -> Iterator[str]:
        """Starts a command that prints `ready`, and yields its PID."""
        settings = shlex.join(f"{name}={value}" for name, value in env.items() if value is not None)
        mask = f"taskset -c {cpus}" if cpus else ""
        wait = "until grep -q ready /tmp/out || ! kill -0 $!; do sleep 0.1; done"
        pid = self.run(f": >/tmp/out; env {settings} {mask} {command} >/tmp/out & {wait}; echo $!")
        yield pid
        self.run(f"kill {pid}; wait {pid}")

    def diagnose(self, command: str, env: dict[str, str | None], cpus: str | None = None, options: str = "") -> Json:
        with self.job(command, env, cpus) as pid:
            [workload] = self.threadfit("diagnose", f"--duration 2s {options} {pid}")["workloads"]
        return dict(workload)


@contextmanager
def booted(
    image: Image, qemu: str, console: str = "ttyS0", memory: str = "1G", reply_seconds: float = 600
) -> Iterator[Guest]:
    with tempfile.TemporaryDirectory() as folder:
        command = [*shlex.split(qemu), "-m", memory]
        command += "-nic none -display none -monitor none -serial stdio -no-reboot".split()
        command += ["-kernel", str(image.kernel), "-initrd", str(make_initramfs(image, INIT, Path(folder)))]
        # A booting kernel patches code that other vCPUs are running, which can lock QEMU up. So init starts those.
        options = "maxcpus=1 loglevel=0 panic=-1 mitigations=off numa_balancing=disable"
        command += ["-append", f"console={console} {options}"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, errors="replace") as process:
            try:
                yield Guest(process, reply_seconds)
            finally:
                process.kill()
