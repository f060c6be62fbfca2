# SPDX-License-Identifier: GPL-2.0-only
"""A million short-lived tasks, under a recorder of each mode at once."""
# kernels: 6.12

import contextlib
import os

from harness import events, run, wisp
from recording import WORKLOAD, numbered, proc_status, started, status

TASKS = int(os.environ.get("WISP_SOAK_TASKS", 1_000_000))
CALL = "syscalls:sys_enter_getppid"
# Samples make a recorder follow each process's address space.
COMMON = ("-e", CALL, "-e", "software:cpu_sample", "-b", "256K")
MODES = {
    "stream": ("-o", "/dev/null"),
    "rotate": ("-o", "rotate", "--rotate", "4M", "--keep", 2),
    "flight": ("-o", "flight", "--trigger", f"{CALL} if comm == nobody"),
}


def test_a_million_tasks_leave_the_memory_flat():
    with contextlib.ExitStack() as stack:
        for name, options in MODES.items():
            stack.enter_context(started(name, *COMMON, *options))
        sizes = {name: [] for name in MODES}
        for _ in range(10):
            run("taskset", "-c", 1, WORKLOAD, "tasks", TASKS // 10)
            for name in MODES:
                sizes[name].append(int(proc_status(status(name)["pid"], "RssAnon")))
            print("KiB:", {name: sizes[name][-1] for name in MODES}, flush=True)
        assert status("stream")["events"] >= TASKS * 0.99
        wisp("snapshot", "flight", "-o", "last")
    for name in MODES:
        assert max(sizes[name][4:]) < max(sizes[name][:4]) * 1.2 + 1024, name
    for path in "last", numbered("rotate")[0]:
        assert {event["comm"] for event in events(path, name=CALL)} == {"workload"}
