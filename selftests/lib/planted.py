# SPDX-License-Identifier: GPL-2.0-only
"""What `wisp latency` must say of the stalls that selftests/programs/stalls.c plants."""

import contextlib
import json
import re
from pathlib import Path

from harness import wait_until, wisp

REQUESTS = 5000

# On a real-time kernel the disk's handler is a thread, which its interrupt wakes.
BY_DISK = r"woken by (disk \d+:0|irq/.*virtio)"

# Each kind's cause, and what its line must say.
CAUSES = {
    "hog": ("runnable", r"waiting for CPU 1, held by hog\[\d+\] \(RR/FIFO 50\)"),
    "throttle": ("throttled", r"throttled by its cgroup"),
    "mutex": ("blocked", r"in futex\(0x\w+\), woken by holder\[\d+\], which slept .*nanosleep"),
    "pipes": ("blocked", r"in read\(\d+\), woken by middle.* in read\(\d+\), woken by last.*slept"),
    "socket": ("blocked", r"in read\(\d+\), woken by backend\[\d+\], which slept"),
    "fsync": ("blocked", rf"in fsync\(\d+\).* {BY_DISK}"),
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


def latency(*words):
    return json.loads(wisp("latency", "--json", *words).stdout)


def match(lines):
    """The report on trace.wisp; and for each kind, its last stall and that one's run."""
    report = latency("--span", "request", "--slower", "25ms", "--top", 1000)
    runs = {run["fields"]["id"]: run for run in report["spans"][0]["slowest"]}
    stalls = {stall["kind"]: stall for stall in map(json.loads, lines)}
    assert stalls.keys() == CAUSES.keys()
    return report, {kind: (stall, runs[stall["id"]]) for kind, stall in stalls.items()}


def misjudged(stall, run, whole=True):
    """What is wrong with the run's verdict. From a trace that is not whole, it may say less."""
    cause, words = CAUSES[stall["kind"]]
    expected = [tid for tid in stall["culprits"] if tid]
    named = [culprit["tid"] for culprit in run["culprits"]][:max(len(expected), 1)]
    if stall["kind"] == "fsync" and named and re.match("irq/.*virtio", run["culprits"][0]["comm"]):
        expected = named
    if run["cause"] != cause:
        return f"the cause is {run['cause']}, not {cause}"
    if named != (expected if whole else expected[:len(named)]):
        return f"the culprits are {named}, not {expected}"
    if whole and not re.search(words, run["why"]):
        return f"the line does not match {words}"
    return None
