# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""The shell script that a booted guest runs: assemble a root, run the command, report."""

import os
import shlex
import shutil
import time
from pathlib import Path

from . import cache, console
from .kernel import Kernel

PASSED_ON = ("CI", "TERM", "V")
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

SETUP = """
overlay() {
	layer=$(mktemp -d /scratch/XXXXXX)
	mkdir -p "$layer/upper" "$layer/work" "/root$2"
	mount -t overlay -o "lowerdir=/host$1,upperdir=$layer/upper,workdir=$layer/work" root "/root$2"
}
share() {
	mkdir -p "/root$2"
	mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,cache=mmap "$1" "/root$2"
}
"""

ENTER = """
mount -t tmpfs -o mode=755 run /root/run
mkdir -m 1777 /root/run/tmp /root/run/lock
mkdir /root/run/guest
cp /busybox /root/run/guest/
for path in dev proc sys; do
	mount --move /$path /root/$path
done
"""

# A port opens only once, so the command gets pipes: /dev/stdout can then be opened again.
RUN_COMMAND = """
mkfifo /run/guest/stdout /run/guest/stderr
cat /run/guest/stdout >/dev/ports/stdout 3>&- &
out=$!
cat /run/guest/stderr >/dev/ports/stderr 3>&- &
err=$!
({start} "$@") >/run/guest/stdout 2>/run/guest/stderr 3>&-
status=$?
for pid in /proc/[0-9]*; do
	pid=${{pid#/proc/}}
	case $pid in 1 | "$out" | "$err") ;; *) kill -9 "$pid" 2>/dev/null ;; esac
done
wait $out $err
"""

RUN_SHELL = """
stty -F /dev/hvc0 rows {size.lines} cols {size.columns}
({start} setsid -cw bash --norc -i) <>/dev/hvc0 >&0 2>&0 3>&-
status=$?
"""

FINISH = """
sync
echo "exit $status" >&3
read -r _ <&3
"""


def line(*words: object) -> str:
    return shlex.join(map(str, words)) + "\n"


def install_modules(kernel: Kernel, build: Path) -> str:
    ours = sorted((build / kernel.release).glob("*.ko"))
    target = f"/root/lib/modules/{kernel.release}"
    script = ""
    if kernel.prefix != kernel.root:
        script += line("overlay", kernel.modules, target.removeprefix("/root"))
    if ours:
        index = kernel.module_index(ours)
        names = ["modules.dep", "modules.dep.bin"]
        script += line("mkdir", "-p", f"{target}/updates")
        script += line("rm", "-f", *(f"{target}/{name}" for name in names))
        script += line("cp", *(f"/host{index / name}" for name in names), target)
        script += line("ln", "-sf", *ours, f"{target}/updates/")
    return script


def environment(build: Path, output: Path) -> list[str]:
    variables = {name: value for name, value in os.environ.items()
                 if name in PASSED_ON or (name.startswith("WISP_") and name != "WISP_DIR")}
    variables.update(PATH=f"{build}:{SYSTEM_PATH}", HOME="/root", LANG="C.UTF-8", TMPDIR="/run/tmp",
                     PS1=r"guest:\w\$ ", WISP_GUEST="1", WISP_BUILD=str(build),
                     WISP_OUTPUT=str(output), WISP_KERNEL_WARNING=console.WARNING.pattern)
    return [f"{name}={value}" for name, value in variables.items()]


def script(kernel: Kernel, build: Path, shares: list[Path], command: list[str],
           bare: bool, root: Path) -> str:
    text = SETUP + line("date", "-s", f"@{int(time.time()) + 1}").rstrip() + " >/dev/null\n"
    text += line("overlay", root, "")
    if root != Path("/") and not bare:
        text += line("overlay", cache.TOP, cache.TOP)
    if not bare:
        text += install_modules(kernel, build)
    for number, share in enumerate(shares):
        text += line("share", f"share{number}", share)

    start = line("cd", Path.cwd()).rstrip() + " && "
    start += line("exec", "/usr/bin/env", "-i", *environment(build, shares[0])).rstrip()
    if command:
        body = RUN_COMMAND.format(start=start)
    else:
        body = RUN_SHELL.format(start=start, size=shutil.get_terminal_size())
    return text + ENTER + line("exec", "switch_root", "/root", "/run/guest/busybox", "sh", "-c",
                               body + FINISH, "init", *command)
