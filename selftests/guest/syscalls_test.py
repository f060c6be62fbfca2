# SPDX-License-Identifier: GPL-2.0-only
"""System calls by name, and page faults."""

import functools
import os
import re

from ftrace import Ftrace
from harness import Skip, events, wisp
from kernel_events import ODD_CALLS, fields_of, record

ENOENT, EFAULT, ENAMETOOLONG = 2, 14, 36
ON_X86 = os.uname().machine == "x86_64"


@functools.cache
def odd_calls():
    """Our events, their text, and ftrace's events."""
    with Ftrace("syscalls:sys_enter_mmap", "syscalls:sys_exit_mmap",
                "raw_syscalls:sys_enter") as peer:
        peer_on = peer.folder / "tracing_on"
        peer_on.write_text("0")
        ours = record("-e", "syscalls:*",
                      command=["sh", "-c", f"echo 1 >{peer_on}; exec {ODD_CALLS}"])
    start = max(event["time"] for event in ours if event["event"].endswith("exit_execve"))
    tid = ours[0]["tid"]
    return ([event for event in ours if event["time"] > start], wisp("print").stdout,
            [event for event in peer.events if event["time"] > start and event["tid"] == tid])


def test_every_call_is_there_in_order_with_the_arguments_of_ftrace():
    ours, _, theirs = odd_calls()
    numbers = [fields["id"] for fields in fields_of(theirs, "raw_syscalls:sys_enter")]
    known = [number for number in numbers
             if number != 9999 and (number != 451 or fields_of(ours, "cachestat"))]
    assert [event["fields"]["__syscall_nr"] for event in ours if "enter" in event["event"]] == known
    for name in "sys_enter_mmap", "sys_exit_mmap":
        assert fields_of(theirs, name) == [
            {key: int(value, 16) if isinstance(value, str) else value
             for key, value in {**fields, **({"fd": fields["fd"] % 2**64} if "fd" in fields else {})}.items()}
            for fields in fields_of(ours, name)] != []


def test_arguments_have_names_types_and_paths():
    ours, text, _ = odd_calls()
    assert fields_of(ours, "sys_enter_openat")[0] == {
        "__syscall_nr": 257 if ON_X86 else 56, "dfd": -100, "filename": '/no/such/"file"',
        "flags": os.O_CLOEXEC, "mode": 0o644}
    assert list(fields_of(ours, "sys_enter_getpid")[0]) == ["__syscall_nr"]
    assert [fields["ret"] for fields in fields_of(ours, "sys_exit_openat")[:4]] == [
        -ENOENT, -ENAMETOOLONG, -EFAULT, -EFAULT]
    assert re.search("sys_exit_openat .*ENAMETOOLONG", text)


def test_cut_and_unreadable_strings_are_marked():
    opens = {event["fields"]["dfd"]: (event["fields"]["filename"], event.get("cut"))
             for event in odd_calls()[0] if event["event"].endswith("enter_openat")}
    assert opens[101] == ("x" * 1024, ["filename"])
    assert opens[102] == ("xxxxx", ["filename"])
    assert opens[103] == opens[104] == (None, None)
    assert opens[105] == ("edge", None)


def test_32_bit_calls_have_their_own_names():
    if not ON_X86:
        raise Skip("the program makes 32-bit calls only on x86-64")
    ours = odd_calls()[0]
    assert fields_of(ours, "sys_enter_open") == [
        {"__syscall_nr": 5, "__compat": True, "filename": "/no/such/32", "flags": 1, "mode": 0}]
    assert fields_of(ours, "sys_exit_open")[0]["ret"] == -ENOENT
    assert fields_of(ours, "sys_exit_getuid32")[0]["ret"] == 0


def test_sigreturn_has_one_exit_and_no_other_call_is_taken_for_it():
    ours = odd_calls()[0]
    assert len(fields_of(ours, "sys_enter_rt_sigreturn")) == 1
    assert len(fields_of(ours, "sys_exit_rt_sigreturn")) == 1


def test_a_call_newer_than_the_headers_is_named():
    exists = os.path.exists("/sys/kernel/tracing/events/syscalls/sys_enter_cachestat")
    assert [fields["fd"] for fields in fields_of(odd_calls()[0], "enter_cachestat")] == [77] * exists


def test_filters_see_arguments_paths_and_results():
    ours = record("-e", "sys_enter_open, " * ON_X86 + "sys_enter_openat", "--filter",
                  'filename ~ "/no/*2" || filename.ustring == "edge" || mode == 0644',
                  "-e", "sys_exit_openat", "--filter", f"ret == -{EFAULT}", command=[ODD_CALLS])
    assert {event["fields"].get("filename") or event["fields"]["ret"] for event in ours} - {
        "/no/such/32"} == {'/no/such/"file"', "edge", -EFAULT}
    assert len(fields_of(ours, "sys_exit_openat")) == 3


def test_faults_have_a_start_and_an_end():
    said = wisp("record", "-F", "-e", "software:fault_*", "--", ODD_CALLS, "faults",
                "/usr/share/common-licenses/GPL-2").stdout.split()
    fresh, mapped, majors = (int(word, 0) for word in said)
    faults = [(event["event"].partition("fault_")[2], int(event["fields"]["address"], 16))
              for event in events()]
    # Before the exec, the recorder's child had other things at these addresses.
    faults = faults[faults.index(("begin", fresh)):]
    assert [fault for fault in faults if 0 <= fault[1] - fresh < 50 * 4096] == [
        (step, fresh + i * 4097) for i in range(50) for step in ("begin", "end_minor")]
    assert majors == 1
    assert [step for step, address in faults if address == mapped] == ["begin", "end_major"]
