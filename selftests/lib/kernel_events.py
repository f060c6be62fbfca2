# SPDX-License-Identifier: GPL-2.0-only
"""What the tests of kernel events share."""

import contextlib
import itertools
import json
from collections import Counter, defaultdict

from ftrace import TRACEFS
from harness import events, program, wisp

ODD_CALLS = program("odd_calls")
MIX = program("kernel_mix")
MARK = "syscalls:sys_exit_getppid"


def record(*options, command):
    """The events of a command and its children, which must all be there."""
    result = wisp("record", "-F", *options, "--", *command)
    assert ", 0 lost" in result.stderr, result.stderr
    return events()


def fields_of(recorded, name):
    return [event["fields"] for event in recorded if event["event"].endswith(name)]


def listing(pattern):
    return {line["event"]: line
            for line in map(json.loads, wisp("list", "--json", pattern).stdout.splitlines())}


def by_name(recorded):
    named = defaultdict(list)
    for event in recorded:
        named[event["event"]].append(event)
    return named


def between_marks(recorded):
    """What kernel_mix fired between its marks, less the interrupts that raced with them."""
    marks = [event for event in recorded if event["event"] == MARK]
    # A shell that starts it makes the same call.
    marks = [mark for mark in marks if mark["tid"] == marks[-1]["tid"]]
    assert len(marks) == 2
    return [event for event in recorded if event["tid"] == marks[0]["tid"] and
            marks[0]["time"] < event["time"] < marks[1]["time"]]


def missing_from(everything, wanted, key):
    return Counter(map(key, wanted)) - Counter(map(key, everything))


def dynamic_events():
    return (TRACEFS / "dynamic_events").read_text()


@contextlib.contextmanager
def foreign_kprobe():
    """A probe such as another tool would make."""
    def command(text):
        with open(TRACEFS / "dynamic_events", "r+b", buffering=0) as file:
            file.write(text)
    command(b"p:other/probe vfs_fsync")
    try:
        yield
    finally:
        command(b"-:other/probe")


def nested(*option_lists):
    """Arguments of `wisp` for several recordings of one command: 0.wisp, 1.wisp..."""
    layers = [("wisp", "record", "-F", "-o", f"{number}.wisp", *options, "--")
              for number, options in enumerate(option_lists)]
    return list(itertools.chain(*layers))[1:]
