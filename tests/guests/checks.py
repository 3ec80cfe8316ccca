"""Checks threadfit on real kernels, on hardware that the development machine lacks."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable

from guest import Guest, Json, booted
from images import Image, arm64_image, x86_image

Environment = dict[str, str | None]

# CPUs 0-3 are package and node 0, and neighbouring numbers are siblings.
TWO_SOCKETS = (
    "qemu-system-x86_64 -accel tcg,thread=multi -cpu Haswell,check=off -smp 8,sockets=2,cores=2,threads=2 "
    "-object memory-backend-ram,id=m0,size=512M -numa node,nodeid=0,cpus=0-3,memdev=m0 "
    "-object memory-backend-ram,id=m1,size=512M -numa node,nodeid=1,cpus=4-7,memdev=m1"
)
# The emulated PMU counts two cycles for each instruction.
ARM64 = "qemu-system-aarch64 -M virt -cpu cortex-a57 -icount shift=1"

results: list[bool] = []


def check(what: str, holds: bool, seen: object) -> None:
    results.append(holds)
    print("ok    " if holds else "FAILED", what, flush=True)
    if not holds:
        print(json.dumps(seen, indent=1))


def fault(report: Json, rule: str) -> Json | None:
    return next((f for f in report["findings"] if f["rule"] == rule and f["severity"] != "note"), None)


def check_raised_and_cleared(guest: Guest, rule: str, command: str, env: Environment, cpus: str | None = None) -> None:
    before = guest.diagnose(command, env, cpus)
    check(f"{rule} is raised", fault(before, rule) is not None, before)
    plan = before["plan"]
    after = guest.diagnose(command, env | plan["env"], plan["cpus"] or cpus)
    if rule == "cpu-throttling":
        cleared = not fault(after, rule)  # a job that fills its quota keeps a note
    else:
        cleared = rule in after["ruled_out"] and after["usage"]["busy_threads"] >= before["usage"]["busy_threads"]
    check(f"{rule} is cleared by its plan, {plan['env']} on CPUs {plan['cpus']}", cleared, after)


def exported(guest: Guest, metric: str, command: str) -> tuple[list[float], str]:
    """The daemon's values of one workload metric while the command runs, and the whole scrape."""
    with guest.job(command, {"OMP_NUM_THREADS": "2"}):
        daemon = "threadfit daemon --interval 300ms --listen 127.0.0.1:9867 2>/tmp/errors &"
        scrape = "wget -qO- http://127.0.0.1:9867/metrics 2>&1"
        wait = f"for i in $(seq 30); do sleep 1; {scrape} | grep -q _{metric} && break; done"
        metrics = guest.run(f"{daemon} {wait}; {scrape}; kill $!; wait $!; cat /tmp/errors")
    values = re.findall(rf"^threadfit_workload_{metric}\S* (\S+)$", metrics, re.MULTILINE)
    return [round(float(value), 2) for value in values], metrics


def check_numa() -> None:
    with booted(x86_image(), TWO_SOCKETS) as guest:
        host = guest.threadfit("host")
        counts = {"packages": 2, "numa_nodes": 2, "cores": 4, "cpus": 8}
        check("two sockets with SMT are counted", host["topology"] == counts, host)
        check("BPF loads on Debian's kernel", any(p["name"] == "bpf" and p["works"] for p in host["probes"]), host)
        for binding, placement in {"close": "compact", "spread": "scatter", "false": "unbound"}.items():
            env: Environment = {"OMP_NUM_THREADS": "2", "OMP_PLACES": "cores", "OMP_PROC_BIND": binding}
            report = guest.diagnose("omp_job", env)
            check(f"OMP_PROC_BIND={binding} is {placement}", report["placement"] == placement, report)

        siblings: Environment = {"OMP_NUM_THREADS": "2", "OMP_PLACES": "threads", "OMP_PROC_BIND": "close"}
        check_raised_and_cleared(guest, "smt-sharing", "omp_job 60 coarse", siblings)
        remote = "numactl --membind=0 omp_job 60 stream"
        check_raised_and_cleared(guest, "numa-remote", remote, {"OMP_NUM_THREADS": "2"}, "4,6")
        shares, metrics = exported(guest, "local_memory_ratio", f"taskset -c 4,6 {remote}")
        check(f"the daemon exports that locality: {shares}", len(shares) == 1 and shares[0] < 0.1, metrics)

        show = "echo {worker} $(taskset -cp $$ | cut -d: -f2) $(head -n 1 /proc/self/numa_maps | cut -d\\  -f2)"
        lines = guest.run(f"threadfit run --workers 2 --placement scatter -- sh -c '{show}' | sort").splitlines()
        check("run gives each worker a node's cores and memory", lines == ["0 0,2 prefer:0", "1 4,6 prefer:1"], lines)

        guest.run("cd /sys/fs/cgroup; echo +cpu > cgroup.subtree_control; mkdir -p pod/job")
        guest.run("echo 100000 100000 > pod/cpu.max; cd /")
        limited = "sh -c 'echo 0 > /sys/fs/cgroup/pod/job/cgroup.procs; exec omp_job'"
        check_raised_and_cleared(guest, "cpu-throttling", limited, {})


def check_faults() -> None:
    """Faults of the whole machine, which only a guest may be given."""

    def awaited(holds: Callable[[Json], bool]) -> tuple[bool, Json]:
        for _ in range(60):
            # On a slow host, the daemon may not be listening yet.
            reply = guest.run("sleep 1; wget -qO- http://127.0.0.1:9867/report.json 2>/dev/null")
            report = json.loads(reply or "{}")
            if report.get("workloads") and holds(report):
                return True, report
        return False, report

    def advises(cpus: int) -> Callable[[Json], bool]:
        def holds(report: Json) -> bool:
            [job] = report["workloads"]
            threads = job["plan"]["env"].get("OMP_NUM_THREADS")
            return (report["host"]["topology"]["cpus"], job["usage"]["budget_cpus"], threads) == (cpus, cpus, str(cpus))

        return holds

    def sweeps() -> int:
        return int(guest.run("wget -qO- http://127.0.0.1:9867/metrics | grep ^threadfit_sweeps_total").split()[1])

    switch = "echo {} >/sys/devices/system/cpu/cpu1/online"
    with booted(x86_image(), "qemu-system-x86_64 -accel tcg,thread=multi -cpu Haswell,check=off -smp 2") as guest:
        with guest.job("omp_job 600 scalar", {"OMP_NUM_THREADS": "8", "GOMP_SPINCOUNT": "INFINITE"}) as pid:
            for daemon in ("daemon", "daemon --no-bpf"):
                guest.run(f"threadfit {daemon} --interval 300ms 2>/tmp/log & daemon=$!")
                check(f"{daemon} advises a thread for each of two CPUs", *awaited(advises(2)))
                guest.run(switch.format(0))
                check(f"{daemon} follows a CPU going offline", *awaited(advises(1)))
                guest.run(switch.format(1))
                check(f"{daemon} follows it coming back", *awaited(advises(2)))
                for year in (2001, 2037):
                    guest.run(f"date -s {year}-01-01")
                    before = sweeps()
                    works, report = awaited(lambda report: sweeps() > before + 3 and advises(2)(report))
                    check(f"{daemon} sweeps on after a clock step to {year}", works, report)
                log = guest.run("kill $daemon; wait $daemon; echo status $?; cat /tmp/log")
                check(f"{daemon} never cleared its finding", "status 0" in log and "cleared" not in log, log)

            guest.run("(sleep 3; date -s 2001-01-01) >/dev/null &")
            [report] = guest.threadfit("diagnose", f"--duration 6s {pid}")["workloads"]
            check("diagnose is unmoved by a clock step", fault(report, "oversubscription") is not None, report)
            # Emulated, and beside eight spinning threads, diagnose can take over 3 s to start watching.
            guest.run(f"(sleep 10; {switch.format(0)}) &")
            [report] = guest.threadfit("diagnose", f"--duration 15s {pid}")["workloads"]
            honest = not report["findings"] and "went offline" in json.dumps(report["not_checked"])
            check("diagnose judges no window in which a CPU went offline, and says so", honest, report)


def check_old_processors(image: Image) -> None:
    for model, remedy in {"Opteron_G3": "too old", "qemu64": "-cpu host"}.items():
        with booted(image, f"qemu-system-x86_64 -cpu {model},check=off") as guest:
            host = guest.threadfit("host")
            check(f"{model} lacks SSE4.2 and AVX2", {"sse4_2", "avx2"} <= set(host["isa"]["missing"]), host)
            check(f"{model}'s remedy says '{remedy}'", remedy in (fault(host, "isa-missing") or {})["fix"], host)
            [report] = guest.threadfit("diagnose", "-- crash_job avx2")["workloads"]
            evidence = (fault(report, "illegal-instruction") or {}).get("evidence")
            expected = {"library": "crash_job", "instruction": "vpaddd ymm0, ymm0, ymm0", "extension": "avx2"}
            check(f"{model} explains an AVX2 program's crash", evidence == expected, report)


def check_arm64() -> None:
    with booted(arm64_image(), ARM64, console="ttyAMA0") as guest:
        rates, metrics = exported(guest, "instructions_per_cycle", "omp_job 600")
        check(f"at paranoid 3, which PAPI refuses, the kernel's IPC is 0.5: {rates}", rates == [0.5], metrics)
        guest.run("echo 2 > /proc/sys/kernel/perf_event_paranoid")
        report = guest.diagnose("omp_job 600 dense", {"OMP_NUM_THREADS": "2"})
        check("NEON's width is seen", report["usage"]["vector_bits"] == 128, report)
        rates, metrics = exported(guest, "instructions_per_cycle", "omp_job 600")
        check(f"PAPI's IPC is 0.5: {rates}", rates == [0.5], metrics)
        [report] = guest.threadfit("diagnose", "-- crash_job")["workloads"]
        extension = (fault(report, "illegal-instruction") or {}).get("evidence", {}).get("extension")
        check("a missing dot product is named", extension == "asimddp", report)


def main() -> int:
    suites: dict[str, Callable[[], None]] = {
        "numa": check_numa,
        "faults": check_faults,
        "old": lambda: check_old_processors(x86_image()),
        "arm64": check_arm64,
    }
    if unknown := set(sys.argv[1:]) - set(suites):
        sys.exit(f"no such guest: {', '.join(unknown)}; there are {', '.join(suites)}")
    for name in sys.argv[1:] or suites:
        suites[name]()
    print(f"guests: {sum(results)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
