# SPDX-License-Identifier: GPL-2.0-only
"""What `wisp latency` must say of the stalls that selftests/programs/stalls.c plants."""

import contextlib
import json
import re
from pathlib import Path

from harness import wait_until, wisp

REQUESTS = 5000

# Each kind's cause, and what its line must say.
CAUSES = {
    "hog": ("runnable", r"waiting for CPU 1, held by hog\[\d+\] \(RR/FIFO 50\)"),
    "throttle": ("throttled", r"throttled by its cgroup"),
    "mutex": ("blocked", r"in futex\(0x\w+\), woken by holder\[\d+\], which slept .*nanosleep"),
    "pipes": ("blocked", r"in read\(\d+\), woken by middle.* in read\(\d+\), woken by last.*slept"),
    "socket": ("blocked", r"in read\(\d+\), woken by backend\[\d+\], which slept"),
    "fsync": ("blocked", r"in fsync\(\d+\).* woken by disk \d+:0"),
    "faults": ("fault", r"in \d+ page faults"),
    "syscall": ("syscall", r"in system call getrandom"),
    "compute": ("user", r"computing, mostly in checksum"),
}


@contextlib.contextmanager
def cpu_cgroup():
    control = Path("/sys/fs/cgroup/cgroup.subtree_control")
    had_cpu = "cpu" in control.read_text().split()
    control.write_text("+cpu")
    cgroup = control.with_name("stalls")
    cgroup.mkdir()
    try:
        yield cgroup
    finally:
        (cgroup / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), "its end")
        cgroup.rmdir()
        if not had_cpu:
            control.write_text("-cpu")


def match(output):
    """The report on trace.wisp; and for each kind, the undisturbed stall and its run."""
    report = json.loads(wisp("latency", "--json", "--slower", "25ms", "--top", "1000").stdout)
    runs = {run["fields"]["id"]: run for run in report["spans"][0]["slowest"]}
    stalls = [json.loads(line) for line in output.splitlines()]
    planted = {stall["kind"]: (stall, runs[stall["id"]]) for stall in stalls
               if not stall["disturbed"]}
    assert planted.keys() == CAUSES.keys(), f"the host disturbed every try of some: {stalls}"
    return report, planted


def misjudged(stall, run, whole=True):
    """What is wrong with the run's verdict. From a trace that is not whole, it may say less."""
    cause, words = CAUSES[stall["kind"]]
    expected = [tid for tid in stall["culprits"] if tid]
    named = [culprit["tid"] for culprit in run["culprits"]][:max(len(expected), 1)]
    if run["cause"] != cause:
        return f"the cause is {run['cause']}, not {cause}"
    if named != (expected if whole else expected[:len(named)]):
        return f"the culprits are {named}, not {expected}"
    if whole and not re.search(words, run["why"]):
        return f"the line does not match {words}"
    return None
