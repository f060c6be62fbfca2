# SPDX-License-Identifier: GPL-2.0-only
"""Install on a clean Debian, boot it with no source tree, use wisp there, and remove it again.

Packages are installed and DKMS runs in a chroot, at the host's speed; the guest then boots on that
root. "make test-install" runs this, and it needs the network.
"""

import contextlib
import json
import os
from pathlib import Path

from harness import BUILD, TOP, run

SUDO = ["sudo"] if os.geteuid() else []
APT_INSTALL = "apt-get -qq update && apt-get -qq install --no-install-recommends"
FIND_LEFTOVERS = "find /etc /usr /var/lib/dkms -iname '*wisp*'"
FIRST_USE = """
    cd /root
    wisp doctor >&2
    cc sleepy_server.c $(pkg-config --cflags --libs wisp)
    test ! -e /sys/module/wisp
    wisp record -- ./a.out
    modprobe wisp_bench
    wisp latency --json
"""


def in_root(root, script):
    return run(TOP / "scripts/in-root", root, "sh", "-ec", script).stdout


@contextlib.contextmanager
def clean_root(*files):
    root = Path("root").absolute()
    run(*SUDO, "cp", "-a", run(TOP / "scripts/make-root", "clean").stdout.strip(), root)
    try:
        run(*SUDO, "cp", "-r", TOP / "selftests/programs/sleepy_server.c", *files, root / "root")
        # The headers must be those of the kernel that the guest boots.
        in_root(root, f"{APT_INSTALL} linux-headers-$(cat /release); chmod 755 /root")
        yield root
    finally:
        run(*SUDO, "rm", "-rf", "--one-file-system", root)


def use_in_a_guest(root):
    output = run(TOP / "scripts/guest", "--kernel", "clean", "--root", root, "--bare", "--output",
                 root.parent / "out", "sh", "-ec", FIRST_USE, cwd="/").stdout
    [span] = json.loads(output)["spans"]
    [slept] = [run for run in span["slowest"] if run["fields"]["id"] == 42]
    assert span["count"] == 200
    assert slept["cause"] == "blocked" and slept["parts"]["blocked"] > 450_000_000


def test_from_packages():
    output = run("make", "-C", TOP, "deb", f"BUILD={BUILD}").stdout
    packages = [Path(line) for line in output.splitlines() if line.endswith(".deb")]
    names = [package.name.split("_")[0] for package in packages]
    assert sorted(names) == ["libwisp", "libwisp-dev", "wisp", "wisp-dkms"]
    lintian = run("lintian", "--allow-root", "--fail-on", "error", *packages, status=None)
    print(lintian.stdout)

    with clean_root(*packages) as root:
        in_root(root, f"{APT_INSTALL} /root/*.deb gcc libc6-dev pkg-config; rm /root/*.deb")
        use_in_a_guest(root)
        assert not in_root(root, f"apt-get -qq purge {' '.join(names)} >&2; {FIND_LEFTOVERS}")
    assert not lintian.returncode


def test_from_a_clone():
    run("git", "clone", "-q", TOP, "wisp")
    with clean_root("wisp") as root:
        in_root(root, "cd /root/wisp; scripts/deps build install; make install; rm -r $PWD")
        use_in_a_guest(root)
        run(*SUDO, "cp", "-r", "wisp", root / "root")
        assert not in_root(root, f"make -sC /root/wisp uninstall >&2; {FIND_LEFTOVERS}")
