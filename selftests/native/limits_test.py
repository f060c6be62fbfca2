# SPDX-License-Identifier: GPL-2.0-only
# needs: build/wisp
"""Far past each limit, the refusal takes little memory and little time. The guest's access_test.c
and probe_kinds_test.py have the module's limits."""

import json
import os
import resource
import struct
from pathlib import Path

import format1
from harness import BUILD, TOP, cases, info, run

SAMPLE = TOP / "selftests/released/format-1/sample.wisp"
MEMORY, CPU_SECONDS = 64 << 20, 5
LONGEST_ARGUMENT = 120_000


def capped(*words, status, **options):
    """Without ASan, whose own memory would hide the tool's."""
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    return run(BUILD / "wisp", *words, status=status, preexec_fn=cap, **options)


TOO_MUCH = {
    "buffer": (["-b", "100T"], "to 2.0 GiB"),
    "user buffer": (["--user-buffer-size", "2G"], "to 1.0 GiB"),
    "filter": (["-u", "a", "--filter", "n==1||" * (LONGEST_ARGUMENT // 6) + "n==1"], "8192"),
    "comparisons": (["-u", "a", "--filter", "n==1||" * 1000 + "n==1"], "256"),
    "nesting": (["-u", "a", "--filter", "(" * 4000 + "n==1" + ")" * 4000], "32 deep"),
    "negations": (["-u", "a", "--filter", "!(" * 2500 + "n==1" + ")" * 2500], "32 deep"),
    "string": (["-u", "a", "--filter", f'n == "{"x" * 8000}"'], "255"),
    "processes": (["-p", ",".join([str(os.getpid())] * 10_000)], "at most 256"),
    "patterns": (["-u", ",".join(f"e{number}" for number in range(15_000))], "3840 bytes"),
}


@cases(*TOO_MUCH)
def test_recording_is_refused_for(what):
    options, limit = TOO_MUCH[what]
    result = capped("record", "--no-kernel", *options, "--", "touch", "ran", status=None)
    assert result.returncode in (2, 125) and limit in result.stderr, result.stderr[-500:]
    assert not os.listdir()


def zeros_in_zstd(claimed, blocks):
    """A frame that states one size, and unpacks to 128 KiB for each of its blocks."""
    def run_of_zeros(is_last):
        return struct.pack("<I", 128 << 13 | 2 | is_last)

    return struct.pack("<IBBQ", 0xfd2fb528, 0xc0, 0x38, claimed) + \
        run_of_zeros(False) * (blocks - 1) + run_of_zeros(True)


def block(packing, body, size):
    checked = struct.pack("<4BII", format1.TASKS, packing, 0, 0, size, format1.crc32c(body))
    return struct.pack("<II", 0x6b6c62d7, format1.crc32c(checked)) + checked + body


def packed(body):
    return block(1, body, len(body))


HUGE_BLOCKS = {
    "stored": lambda: block(0, b"", 2**32 - 1),
    "unpacked": lambda: packed(zeros_in_zstd(1 << 30, 8192)),
    "understated": lambda: packed(zeros_in_zstd(1000, 8192)),
}


def test_the_planted_frames_are_zstd():
    assert format1.unzstd(zeros_in_zstd(1 << 20, 8)) == bytes(1 << 20)


@cases(*((kind, way) for kind in HUGE_BLOCKS for way in ("file", "pipe")))
def test_a_huge_block_is_damage_and_costs_no_event(kind, way):
    whole = SAMPLE.read_bytes()
    at = whole.rindex(struct.pack("<I", 0x6b6c62d7))
    Path("trace.wisp").write_bytes(whole[:at] + HUGE_BLOCKS[kind]() + whole[at:])
    source = {"input": Path("trace.wisp").read_bytes()} if way == "pipe" else {}
    result = capped("print", "--json", *["-"] * bool(source), status=0, text=False, **source)
    assert b"damaged" in result.stderr
    printed = map(json.loads, result.stdout.splitlines())
    assert sum("from" not in event for event in printed) == info(SAMPLE)["events"]
