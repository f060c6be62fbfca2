# SPDX-License-Identifier: GPL-2.0-only
# by default: 6.1
"""wisp record loads the module, or says how to get it and the right to use it."""

import os

from harness import WISP, cases, info, load_module, module_is_loaded, run, unload_module, wisp

SWITCHES = ("record", "--no-user", "-e", "sched_switch", "-o", "/run/tmp/switches.wisp", "--",
            "sleep", "0.01")


def test_an_installed_module_is_loaded():
    unload_module()
    wisp(*SWITCHES)
    assert module_is_loaded() and info(SWITCHES[5])["by_event"]["sched:sched_switch"]
    os.unlink(SWITCHES[5])


def test_a_missing_module_gets_the_command_that_installs_it():
    unload_module()
    try:
        message = run("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /lib/modules; "$@"',
                      "-", WISP, *SWITCHES, status=125).stderr
        assert not module_is_loaded()
    finally:
        load_module()
    assert "sudo make install" in message and os.uname().release in message


@cases("loaded", "unloaded")
def test_an_ordinary_user_is_told_of_sudo(state):
    if state == "unloaded":
        unload_module()
    try:
        with open(WISP, "rb") as tool:
            message = run(f"/proc/self/fd/{tool.fileno()}", *SWITCHES, user=65534,
                          pass_fds=[tool.fileno()], status=125).stderr
    finally:
        load_module()
    assert "sudo" in message and "--no-kernel" in message
