# SPDX-License-Identifier: GPL-2.0-only
"""Runs `wisp bench` in a guest, and describes what it must leave as it found it."""

import json
import os
import re
import signal
from pathlib import Path

from harness import WISP, background, wait_until, wisp

EVENTS = 2000
SMALL = ("-r", "1", "-n", str(EVENTS), "-b", "1M")
TRACEFS = Path("/sys/kernel/tracing")
SETTINGS = [*(TRACEFS / name for name in ("tracing_on", "set_event", "trace_clock", "trace_options",
                                          "current_tracer", "buffer_size_kb")),
            *(Path("/proc/sys/kernel", name) for name in ("ftrace_enabled", "perf_event_paranoid"))]


def bench(*options):
    """The report, and its rows by workload, tracer and reader."""
    report = json.loads(wisp("bench", "--json", *SMALL, *options).stdout)
    return report, {(row["workload"], row["tracer"], row["reader"]): row
                    for row in report["results"]}


def tracing_instances():
    return sorted(TRACEFS.glob("instances/wisp-bench-*"))


def running_programs():
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            found.append(os.path.basename(os.readlink(f"/proc/{pid}/exe")))
        except OSError:
            pass  # a kernel thread, or gone
    return sorted(found)


def setting(path):
    if path.name == "buffer_size_kb":
        # What a user would get, in pages, whether or not the buffer has grown to it yet.
        return int(re.findall(r"\d+", path.read_text())[-1]) // 4
    return path.read_text()


def machine_state():
    return {"settings": {path: setting(path) for path in SETTINGS if path.exists()},
            # The kernel mounts this one when anything looks at the folder.
            "mounts": [line for line in open("/proc/mounts") if "debug/tracing" not in line],
            "instances": tracing_instances(),
            "modules": sorted(line.split()[0] for line in open("/proc/modules")),
            "files": sorted(Path(os.environ["TMPDIR"]).glob("wisp-bench-*")),
            "programs": running_programs()}


def assert_restored(before):
    changed = {key: (before[key], now) for key, now in machine_state().items() if now != before[key]}
    assert not changed, changed


def interrupt(tracer, reader, is_tracing):
    """Sends Ctrl-C, as a terminal would, while that tracer is on."""
    with background(WISP, "bench", "-w", "kfree", "-t", tracer, "--reader", reader, "-b", "1M",
                    "-n", "1000000", "-r", "1000", start_new_session=True) as process:
        wait_until(is_tracing, tracer, 100)
        os.killpg(process.pid, signal.SIGINT)
        output, errors = process.communicate()
    assert process.returncode == 130 and not output, errors
