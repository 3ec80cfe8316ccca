"""Measures threadfit's verdicts, plans and predictions on a guest with many CPUs. Run nothing else meanwhile."""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from full_node import time_new_jobs
from guest import GuestStopped, Json
from images import PROJECT
from known_cases import SPIN, Case, Environment, Launch, all_cases, blas_threads, threads
from slow_motion import CPU_CGROUPS, Machine, Shape, machine_for
from trials import Diagnosis, diagnose, throughput

HARM = 0.9  # a plan below this share of the job's speed slows it
REAL_FAULT = 1.25  # the least gain of a reference fix
RECOVERY = 0.85  # the share of the reference fix's speed that a plan must reach
NOISE = 1.1
PASSING_SHARES = {"harmless": 1.0, "named": 0.85, "fixed": 0.85, "predicted": 0.75}
BOOTS = 3  # now and then the guest's kernel locks up under QEMU, with every vCPU spinning


@dataclass
class Result:
    case: Case
    diagnosis: Diagnosis
    plan_gain: float | None = None  # none without a plan
    reference_gain: float | None = None

    @property
    def fault(self) -> Json:
        return next((found for found in self.diagnosis.workload["findings"] if found["severity"] != "note"), {})

    @property
    def verdict(self) -> str:
        return str(self.fault.get("rule", "healthy"))

    @property
    def is_fault_absent(self) -> bool:
        """The reference fix gained too little in this run for the case's verdicts to be the truth."""
        return self.reference_gain is not None and self.reference_gain < REAL_FAULT


def plan_environment(plan: Json) -> Environment:
    """The jobs set no thread count themselves, so a variable stands in for a call that the plan asks for."""
    env: Environment = {}
    for call, variable in (("omp_set_num_threads", threads), ("openblas_set_num_threads", blas_threads)):
        if called := re.search(rf"{call}\((\d+)\)", " ".join(plan["manual"])):
            env |= variable(int(called[1]))
    return env | dict(plan["env"])


def measure(machine: Machine, case: Case) -> Result:
    result = Result(case, diagnose(machine, case.launch))
    plan = result.diagnosis.workload["plan"]
    planned = case.launch.changed(plan_environment(plan), plan["cpus"])
    if planned == case.launch and not case.fix:
        return result
    before = throughput(machine, case.launch)
    if planned != case.launch:
        result.plan_gain = throughput(machine, planned) / before
    if case.fix:
        result.reference_gain = throughput(machine, case.fix.applied_to(case.launch)) / before
    return result


def measure_in_new_guest(case: Case, threadfit: Path, shape: Shape) -> Result | None:
    for _ in range(BOOTS):
        try:
            with machine_for(case.launch.job, threadfit, shape) as machine:
                return measure(machine, case)
        except GuestStopped as error:
            print(error, file=sys.stderr)
    return None


def marks_of(result: Result) -> dict[str, bool]:
    case, gain = result.case, result.plan_gain or 1
    marks = {"harmless": gain >= HARM}
    if result.is_fault_absent:
        return marks
    if case.verdicts:
        marks["named"] = result.verdict in case.verdicts
    if result.verdict == "load-imbalance" and case.verdicts:
        marks["named"] &= result.fault["evidence"]["slowest_pid"] == result.diagnosis.heavy_pid
    if case.fix and result.reference_gain:
        if case.fix.options:
            gain = result.reference_gain  # the range is for a change in the code
        else:
            marks["fixed"] = gain >= RECOVERY * result.reference_gain
        span = result.fault.get("speedup")
        marks["predicted"] = bool(span and span["low"] / NOISE <= gain <= span["high"] * NOISE)
    return marks


def describe(result: Result) -> str:
    parts = [result.verdict]
    if span := result.fault.get("speedup"):
        parts.append(f"predicted {span['low']}-{span['high']}x")
    if result.plan_gain:
        plan = result.diagnosis.workload["plan"]
        parts.append(f"plan {plan_environment(plan)} on CPUs {plan['cpus'] or 'as before'}: {result.plan_gain:.2f}x")
    if result.reference_gain:
        parts.append(f"reference {result.reference_gain:.2f}x")
    if result.is_fault_absent:
        parts.append("not a fault in this run")
    return "; ".join(parts)


def record(folder: Path, name: str, result: Result) -> None:
    """Other cases in the folder are kept, so that one can be recorded again with --only."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.jsonl").write_bytes(result.diagnosis.recording)
    path = folder / "truth.json"
    truths = {truth["name"]: truth for truth in json.loads(path.read_text())} if path.exists() else {}
    truths[name] = {
        "name": name,
        "verdicts": [] if result.is_fault_absent else result.case.verdicts,
        "reference_threads": result.case.fix.thread_count if result.case.fix else None,
        "reference_gain": result.reference_gain and round(result.reference_gain, 2),
        "plan_threads": result.diagnosis.workload["usage"]["recommended_threads"] if result.plan_gain else None,
        "plan_gain": result.plan_gain and round(result.plan_gain, 2),
    }
    path.write_text(json.dumps(list(truths.values()), indent=2) + "\n")


def score(cases: dict[str, Case], threadfit: Path, shape: Shape, folder: Path | None) -> bool:
    tally: dict[str, list[bool]] = defaultdict(list)
    for name, case in cases.items():
        result = measure_in_new_guest(case, threadfit, shape)
        marks = marks_of(result) if result else {"harmless": False}
        for mark, passed in marks.items():
            tally[mark].append(passed)
        missed = ",".join(mark for mark, passed in marks.items() if not passed)
        note = describe(result) if result else f"the guest stopped {BOOTS} times"
        print(f"{name:28} {'MISS ' + missed if missed else 'ok':34} {note}", flush=True)
        if result and folder:
            record(folder, name, result)
    totals = ", ".join(f"{mark} {sum(passes)}/{len(passes)}" for mark, passes in tally.items())
    print(f"{shape.cores} cores x {shape.siblings}: {totals}")
    return all(sum(passes) >= PASSING_SHARES[mark] * len(passes) for mark, passes in tally.items())


def calibrate(machine: Machine) -> None:
    cores = machine.shape.cores
    for serial in (0, 0.1):
        speeds = {}
        for count in sorted({1, cores // 4, cores // 2, cores}):
            amdahl = 1 / (serial + (1 - serial) / count)
            size = 150 / cores * amdahl  # so that every run's steps take equally long
            launch = Launch({"work": size * (1 - serial), "serial": size * serial}, SPIN | threads(count))
            speeds[count] = size * throughput(machine, launch)
            gain = speeds[count] / speeds[1]
            print(f"serial share {serial}, {count} threads: {gain:.1f}x, by Amdahl's law {amdahl:.1f}x", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev slow many-cpus", description=__doc__)
    parser.add_argument("--cores", type=int, default=16, help="a multiple of 4 (default 16)")
    parser.add_argument("--siblings", type=int, default=2, choices=[1, 2, 4], help="CPUs in a core (default 2)")
    parser.add_argument("--only", default="", metavar="REGEX", help="run the cases whose names match")
    parser.add_argument("--calibrate", action="store_true", help="show how truly the guest scales, and score nothing")
    parser.add_argument("--full-node", action="store_true", help="time the daemon beside 200 jobs, and score nothing")
    parser.add_argument("--record", type=Path, metavar="DIR", help="keep each case's recording and measured truth")
    parser.add_argument("--build", type=Path, default=PROJECT / "build", metavar="DIR", help="where threadfit is")
    args = parser.parse_args()
    if args.cores < 4 or args.cores % 4:
        parser.error("--cores must be a multiple of 4")
    shape, threadfit = Shape(args.cores, args.siblings), args.build / "threadfit"
    cases = {name: case for name, case in all_cases(shape).items() if re.search(args.only, name)}
    if not cases:
        parser.error(f"no case matches '{args.only}'; there are: {', '.join(all_cases(shape))}")
    if not os.access(CPU_CGROUPS / "tasks", os.W_OK):
        parser.error(f"this needs root, and the cpu controller of cgroup v1 at {CPU_CGROUPS}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the guest and the cgroups are removed
    if args.calibrate:
        with machine_for("team_job", threadfit, shape) as machine:
            calibrate(machine)
        return 0
    if args.full_node:
        with machine_for("team_job", threadfit, shape) as machine:
            time_new_jobs(machine.guest, shape.cpus)
        return 0
    return 0 if score(cases, threadfit, shape, args.record) else 1


if __name__ == "__main__":
    sys.exit(main())
