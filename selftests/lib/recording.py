# SPDX-License-Identifier: GPL-2.0-only
"""What the recorder's tests share, at the small size of `make test` and at full size."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

from harness import WISP, background, program, wait_until, wisp

WORKLOAD = program("workload")


class Steps:
    """A running `workload steps`: step("begin", 7) returns the times before and after it."""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid

    def __call__(self, verb, number=0):
        print(verb, number, file=self.process.stdin, flush=True)
        return tuple(map(int, self.process.stdout.readline().split()))

    def span(self, number, milliseconds):
        """Sent at once, so that its length does not depend on this process."""
        print(f"begin {number} sleep {milliseconds} end 0", file=self.process.stdin, flush=True)
        for _ in range(3):
            self.process.stdout.readline()


@contextlib.contextmanager
def steps(*prefix):
    with background(*prefix, WORKLOAD, "steps", stdin=subprocess.PIPE) as process:
        yield Steps(process)


@contextlib.contextmanager
def recorder(*options, **more):
    """A `wisp record` that has begun."""
    with background(WISP, "record", *options, **more) as process:
        while "Ctrl-C" not in (line := process.stderr.readline()):
            assert line, "the recorder ended"
        yield process


@contextlib.contextmanager
def started(name, *options):
    wisp("start", name, *options)
    try:
        yield
    finally:
        wisp("stop", name, status=None)


def status(name):
    return json.loads(wisp("status", "--json", name).stdout)["recordings"][0]


def numbered(name="trace.wisp"):
    """FILE.1, FILE.2... in their order."""
    paths = [path for path in Path().glob(f"{name}.*") if path.suffix[1:].isdigit()]
    return sorted(paths, key=lambda path: int(path.suffix[1:]))


def wait_for_file(path):
    """Until it is complete."""
    wait_until(lambda: os.path.exists(path) and
               '"complete":true' in wisp("info", "--json", path, status=None).stdout.replace(" ", ""),
               f"{path} to be saved")


def proc_status(pid, key):
    return re.search(rf"^{key}:\s*(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def check_slow_requests(count, stalls, stall_ms, slow_ms, *options):
    """Each request that the program found slow is whole in a snapshot. Returns the planted ones,
    each with its planted cause and with the report on it."""
    result = wisp("record", *options, "--trigger", f"request > {slow_ms}ms", "--",
                  WORKLOAD, "requests", count, stalls, stall_ms, slow_ms)
    found = {}
    for path in numbered():
        for span in json.loads(wisp("latency", "--json", "--top", 100, path).stdout)["spans"]:
            for run in span["slowest"]:
                found.setdefault(run["fields"]["id"], run)
        assert f"{path}: request" in result.stderr
    planted = []
    for line in result.stdout.splitlines():
        number, length, cause = line.split()
        assert int(number) in found, f"{line} is in no snapshot\n{result.stderr}"
        assert found[int(number)]["duration"] >= int(length) * 0.999
        if cause != "unplanned":
            planted.append((cause, found[int(number)]))
    assert len(planted) == stalls
    return planted
