# SPDX-License-Identifier: GPL-2.0-only
# by default: 6.12
"""Exports, reports and symbols of real recordings."""

import functools
import json
import os
import re
import shutil

from ftrace import Ftrace
from harness import cases, events, program, run, wisp
from viewers import (assert_csv_equals, assert_ctf_equals, assert_perfetto_equals, read_csv,
                     read_ctf, read_perfetto, track_events)

ROUNDS = 10
BUSY = program("busy")


@functools.cache
def recording():
    """The path of one default recording, the program's pid, and ftrace's view of the same run."""
    path = os.path.abspath("busy.wisp")
    with Ftrace("sched:sched_waking") as peer:
        output = wisp("record", "-F", "-o", path, "--", BUSY, ROUNDS).stdout
    return path, int(output.split()[0]), peer.events


@functools.cache
def printed():
    return events(recording()[0])


def export(format, *options):
    wisp("export", "--format", format, *options, "-o", "out", recording()[0])
    return "out"


def report(*words):
    return json.loads(wisp("report", *words, "--json", recording()[0]).stdout)


def test_ctf():
    exported, warnings = read_ctf(export("ctf"))
    assert not warnings
    assert_ctf_equals(exported, printed())
    assert sum(e["fields"].get("filename") == "/no/such/folder" for e in exported) == ROUNDS


def test_perfetto():
    packets = read_perfetto(export("perfetto"))
    assert_perfetto_equals(packets, printed())
    assert [e["value"] for e in track_events(packets) if e["name"] == "rounds"] == [*range(ROUNDS)]


def test_csv():
    assert_csv_equals(read_csv(export("csv")), printed())
    runs = read_csv(export("csv", "--spans"))
    assert len(runs) == ROUNDS and all(int(row["fault"]) for row in runs)


def test_report_syscalls():
    calls = {call["name"]: call for call in report("syscalls", "-p", recording()[1])["syscalls"]}
    assert (calls["chdir"]["count"], calls["chdir"]["by_error"]) == (ROUNDS, {"ENOENT": ROUNDS})
    sleep = calls["clock_nanosleep"]
    assert (sleep["count"], sleep["errors"]) == (ROUNDS, 0) and sleep["p50"] >= 990000


def test_report_sched():
    _, pid, wakings = recording()
    task, = report("sched", "-p", pid)["tasks"]
    # A task that is woken before it has left the CPU does not wait for one.
    assert ROUNDS // 2 <= task["wakeups"] <= 1 + sum(e["fields"]["pid"] == pid for e in wakings)
    switches = [e for e in printed() if e["event"] == "sched:sched_switch"]
    ins = [e["time"] for e in switches if e["fields"]["next_pid"] == pid]
    outs = [e["time"] for e in switches if e["fields"]["prev_pid"] == pid]
    assert task["cpu_time"] == sum(outs[-len(ins):]) - sum(ins)


def test_report_irq():
    handlers = report("irq")["handlers"]
    timer, = (handler for handler in handlers if handler["name"] in ("local_timer", "arch_timer"))
    exits = [event for event in printed() if event["event"] == "irq_vectors:local_timer_exit" or
             (event["event"] == "irq:irq_handler_exit" and timer["kind"] == "irq" and
              event["fields"]["irq"] == timer["number"])]
    assert timer["count"] >= ROUNDS
    # The recording may begin and end within a handler, on each CPU.
    assert 0 <= len(exits) - timer["count"] <= os.cpu_count()


def faults_in_touch_page(script, *options, **more):
    wisp("record", "-F", "--no-user", "-e", "software:fault_begin", *options, "--", "sh", "-c",
         script, **more)
    return len(re.findall(r" ip=touch_page\b", wisp("print").stdout))


@cases((), ("--overwrite",))
def test_programs_that_end_at_once_have_symbols(*options):
    assert faults_in_touch_page(f"{BUSY} 1; exec {BUSY} 2", *options) == 3


def test_deleted_programs_and_those_in_containers_have_symbols():
    """Their files can be reached only through the process, so they outlast the recording."""
    os.mkdir("root")
    shutil.copy(BUSY, "gone")
    contained = f"mount -t tmpfs none root && cp {BUSY} root && exec root/busy 2 stay"
    script = f"""exec 2>/dev/null 3<gone 4<&0; rm gone
        (/proc/self/fd/3 1 stay <&4 &) | read pid
        (unshare -mpf sh -c '{contained}' <&4 &) | read pid"""
    readable, writable = os.pipe()
    with open(readable) as stdin, open(writable, "w"):
        assert faults_in_touch_page(script, stdin=stdin) == 3


def test_kernel_symbols_equal_kallsyms():
    wisp("record", "-F", "-e", "kmem:kfree", "--context", "stack", "--", "/bin/true")
    frames = {(int(frame["address"], 16), frame["symbol"])
              for event in events()[:20] for frame in event["stack"]}
    names = "|".join(re.escape(name.split()[0]) for _, name in frames)
    starts = [line.split()[:3] for line in
              run("grep", "-E", f" ({names})(\t|$)", "/proc/kallsyms").stdout.splitlines()]
    assert len(frames) >= 5
    for address, name in frames:
        assert max((int(start, 16), known) for start, _, known in starts
                   if int(start, 16) <= address)[1] == name.split()[0], (address, name)
