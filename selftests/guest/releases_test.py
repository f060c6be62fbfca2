# SPDX-License-Identifier: GPL-2.0-only
# by default: 6.1
# needs: other-releases
"""A tool and a module of different releases work together, or say which to upgrade."""

import os

from harness import BUILD, events, run

OLDER, NEWER = BUILD / "selftests/wisp-older", BUILD / "selftests/wisp-newer"
RECORD = ("record", "-e", "sched_process_exec", "--", "/bin/true")


def test_an_older_tool_records():
    run(OLDER, *RECORD)
    assert events(name="sched:sched_process_exec")[-1]["fields"]["filename"] == "/bin/true"
    assert "--only-upgrade wisp\n" in run(OLDER, "doctor").stdout


def test_a_tool_that_needs_more_says_to_upgrade_the_module():
    message = run(NEWER, *RECORD, status=125).stderr
    assert "Upgrade the module" in message and "99.0" in message
    assert not os.path.exists("trace.wisp")
    assert "--only-upgrade wisp-dkms\n" in run(NEWER, "doctor").stdout
