# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Describe a machine to QEMU, start it, and talk to it."""

import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import cache, console
from .kernel import Kernel

PORTS = ("control", "stdout", "stderr")
PR_SET_PDEATHSIG = 1
KVM_TRIAL_SECONDS = 8


@dataclass
class Machine:
    """Paths are relative to QEMU's own folder, so that like machines have like command lines."""

    kernel: Kernel
    cpus: str = "2"
    memory: str = "1G"
    append: str = ""
    icount: bool = False
    kvm: bool = False
    terminal: bool = False
    shares: int = 0
    disk: str = ""
    throttle: str = ""
    extra: list[str] = field(default_factory=list)

    def processor(self) -> list[str]:
        if self.kvm:
            return ["-accel", "kvm", "-cpu", "host", "-smp", self.cpus]
        if self.kernel.arch == "aarch64":
            model = ["-machine", "virt,gic-version=3", "-cpu", "cortex-a72"]
        else:
            model = ["-cpu", "max,la57=off,erms=off,fsrm=off"]
        if self.icount:
            return [*model, "-accel", "tcg", "-icount", "shift=0,sleep=off", "-smp", "1"]
        return [*model, "-accel", "tcg,thread=multi", "-smp", self.cpus]

    def kernel_options(self) -> str:
        options = "console=ttyAMA0" if self.kernel.arch == "aarch64" else "console=ttyS0"
        options += " loglevel=5 panic=-1 oops=panic mitigations=off cryptomgr.notests"
        # A busy host makes the timer check and the clocksource watchdog see faults.
        options += " no_timer_check" + ("" if "tsc=" in self.append else " tsc=reliable")
        # At new addresses, QEMU would translate each program anew each time it is run.
        options += "" if self.kvm else " norandmaps"
        return f"{options} {self.append}"

    def devices(self) -> list[str]:
        words = ["-serial", "file:console", "-device", "virtio-serial-pci"]
        for port in PORTS:
            words += ["-device", f"virtserialport,chardev={port},name={port}"]
        if self.terminal:
            words += ["-chardev", "stdio,id=terminal,signal=off",
                      "-device", "virtconsole,chardev=terminal"]
        common = "security_model=none,multidevs=remap"
        words += ["-virtfs", f"local,path=/,mount_tag=host,readonly=on,{common}"]
        for number in range(self.shares):
            words += ["-virtfs", f"local,path=share{number}/,mount_tag=share{number},{common}"]
        if self.disk:
            limits = "".join(f",throttling.{limit}" for limit in self.throttle.split(",") if limit)
            words += ["-drive", f"file=disk,format=raw,if=virtio,cache=unsafe{limits}"]
        return words

    def program(self) -> list[str]:
        """The one that scripts/fetch-qemu has unpacked, or else the host's."""
        name, usr = f"qemu-system-{self.kernel.arch}", cache.FOLDER / "qemu/usr"
        if not (usr / "bin" / name).exists():
            return [name]
        return [f"{usr}/bin/{name}", "-L", f"{usr}/share/qemu", "-L", f"{usr}/share/seabios"]

    def command(self) -> list[str]:
        return [*self.program(), "-nodefaults", "-display", "none", "-no-reboot",
                "-nic", "none", "-m", self.memory, *self.processor(), *self.devices(),
                "-kernel", str(self.kernel.image), "-initrd", str(self.kernel.initramfs()),
                "-append", self.kernel_options(), *self.extra]

    def snapshot(self) -> Path | None:
        """Where this machine is saved once it has booted, if it can be."""
        if self.kvm or self.extra:
            return None
        return cache.snapshots() / cache.digest(self.command(), self.disk)


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


class Qemu:
    def __init__(self, machine: Machine, folder: Path, timeout: float) -> None:
        self.log = folder / "console"
        self.timeout = timeout
        self.deadline = time.monotonic() + timeout if timeout else None
        self.snapshot = machine.snapshot()
        self.restored = self.snapshot is not None and self.snapshot.exists()
        self.sockets: dict[str, socket.socket] = {}
        command = machine.command() + ["-mon", "chardev=monitor,mode=control"]
        theirs = []
        for name in (*PORTS, "monitor"):
            self.sockets[name], other = socket.socketpair()
            theirs.append(other)
            command += ["-chardev", f"socket,id={name},fd={other.fileno()}"]
        if self.restored:
            (folder / "snapshot").symlink_to(str(self.snapshot))
            command += ["-incoming", "exec:cat snapshot"]
        try:
            self.process = subprocess.Popen(
                command, cwd=folder, pass_fds=[other.fileno() for other in theirs],
                stdin=None if machine.terminal else subprocess.DEVNULL, preexec_fn=die_with_parent)
        except FileNotFoundError:
            raise cache.GuestError(f"{command[0]} is not installed. Run \"make deps\".") from None
        finally:
            for other in theirs:
                other.close()
        self.monitor = self.sockets["monitor"].makefile("rw")

    def __enter__(self) -> "Qemu":
        return self

    def __exit__(self, *_: object) -> None:
        # Asked to quit, QEMU gives the terminal back as it found it.
        try:
            self.sockets["monitor"].sendall(b'{"execute": "quit"}\n')
            self.process.wait(5)
        except (ConnectionError, subprocess.TimeoutExpired):
            self.process.kill()
            self.process.wait()

    def failure(self, what: str) -> cache.GuestError:
        if console.died_of_stale_breakpoint(self.log):
            what = console.STALE_BREAKPOINT
        return cache.GuestError(
            f"{what}\n{console.first_warning(self.log) or console.tail(self.log)}".strip())

    def ask(self, command: str, **arguments: object) -> Any:
        try:
            print(json.dumps({"execute": command, "arguments": arguments}), file=self.monitor,
                  flush=True)
            for line in self.monitor:
                reply = json.loads(line)
                if "error" in reply:
                    raise self.failure(f"QEMU refused {command}: {reply['error']['desc']}")
                if "return" in reply:
                    return reply["return"]
        except ConnectionError:
            pass
        raise self.failure("QEMU ended early.")

    def receive(self) -> list[str]:
        """Pass the guest's output on, until it says something on the control port."""
        targets = {self.sockets["stdout"]: 1, self.sockets["stderr"]: 2}
        control = self.sockets["control"]
        message = b""
        while not message.endswith(b"\n"):
            left = self.deadline - time.monotonic() if self.deadline else None
            if left is not None and left <= 0:
                raise self.failure(f"The guest did not finish in {self.timeout:g} s.")
            # The control port comes last, so that all output is out before the exit status.
            for source in select.select([*targets, control], [], [], left)[0][:1]:
                data = source.recv(1 << 16)
                if not data:
                    raise self.failure("The guest stopped without an exit status.")
                if source is control:
                    message += data
                while source is not control and data:
                    data = data[os.write(targets[source], data):]
        return message.decode().split()

    def boot(self) -> None:
        self.ask("qmp_capabilities")
        if self.restored:
            while self.ask("query-status")["status"] == "inmigrate":
                time.sleep(0.02)
            self.ask("cont")
            return
        _, clock = self.receive()
        # A boot that a busy host spoiled must not be handed on to every later guest.
        if self.snapshot and clock in ("tsc", "arch_sys_counter") and \
                not console.first_warning(self.log):
            self.save(self.snapshot)

    def save(self, path: Path) -> None:
        draft = path.with_suffix(f".{os.getpid()}")
        uri = f"file:{draft}"
        if self.ask("query-version")["qemu"]["major"] < 9:
            uri = "fd:snapshot"
            with open(draft, "wb") as file:
                socket.send_fds(self.sockets["monitor"], [b" "], [file.fileno()])
                self.ask("getfd", fdname="snapshot")
        try:
            self.ask("stop")
            self.ask("migrate-set-parameters", **{"max-bandwidth": 1 << 40})
            self.ask("migrate", uri=uri)
            while (status := self.ask("query-migrate")["status"]) not in ("completed", "failed"):
                time.sleep(0.05)
            if status == "completed":
                draft.rename(path)
            self.ask("cont")
        finally:
            draft.unlink(missing_ok=True)

    def run(self, job: Path) -> int:
        self.sockets["control"].sendall(f"{job}\n".encode())
        return int(self.receive()[1])


def kvm_works(kernel: Kernel) -> bool:
    """In a nested or sandboxed host, /dev/kvm may open and still never boot a guest."""
    def trial(folder: Path) -> None:
        try:
            with Qemu(Machine(kernel, kvm=True), folder, KVM_TRIAL_SECONDS) as qemu:
                qemu.boot()
            (folder / "works").touch()
        except cache.GuestError:
            pass

    if kernel.arch != os.uname().machine or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    return (cache.entry(f"kvm-{cache.digest(os.uname())}", trial) / "works").exists()
