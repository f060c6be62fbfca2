# SPDX-License-Identifier: GPL-2.0-only
"""Look into arenas, and damage them. <wisp/arena.h> has the layout."""

import contextlib
import mmap
import os
import struct
from pathlib import Path

CONTROL_SIZE = 1 << 20
FIRST_CHUNK = CONTROL_SIZE + 65536
BUCKETS, FIRST_ENTRY, ENTRY_ALIGN = 8192, 12288, 16
NEXT, SIZE = 8, 24  # in an entry


def arena_directory():
    return Path(os.environ.get("WISP_DIR") or "/dev/shm")


def arenas():
    return sorted(arena_directory().glob("wisp-*.arena"))


def chunks_freed(arena):
    with open(arena, "rb") as file:
        return struct.unpack("I", os.pread(file.fileno(), 4, 104))[0]


def chunk_owners(arena):
    """The CPUs that own the chunks in use, and -1 if a thread owns any."""
    with open(arena, "rb") as file:
        size, count = struct.unpack("II", os.pread(file.fileno(), 8, 92))
        heads = (struct.unpack("IIIi", os.pread(file.fileno(), 16, FIRST_CHUNK + index * size))
                 for index in range(count))
        return {cpu for _, life, _, cpu in heads if life}


class Entries:
    def __init__(self, memory):
        self.memory = memory

    def find(self, name):
        at = self.memory.find(name.encode() + b"\0", FIRST_ENTRY)
        assert at > 0, f"{name} has no entry"
        while struct.unpack_from("I", self.memory, at - at % ENTRY_ALIGN + 4)[0] != at // ENTRY_ALIGN:
            at -= ENTRY_ALIGN
        return at - at % ENTRY_ALIGN

    def chain(self, first, second):
        """As if their hashes had collided."""
        first, second = self.find(first), self.find(second)
        for bucket in range(BUCKETS, FIRST_ENTRY, 4):
            if struct.unpack_from("I", self.memory, bucket)[0] == second // ENTRY_ALIGN:
                struct.pack_into("I", self.memory, bucket, 0)
        struct.pack_into("I", self.memory, first + NEXT, second // ENTRY_ALIGN)

    def damage(self, name):
        struct.pack_into("H", self.memory, self.find(name) + SIZE, 1)


@contextlib.contextmanager
def entries():
    """The events of the only program."""
    path, = arenas()
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), CONTROL_SIZE) as memory:
        yield Entries(memory)
