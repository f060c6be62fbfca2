# SPDX-License-Identifier: GPL-2.0-only
"""What always_on_test.py checks, at full size."""
# kernels: 6.12

from harness import cases
from recording import check_causes, check_sigkill, check_slow_requests


def test_twenty_stalls_among_a_million_requests():
    check_causes(check_slow_requests(1_000_000, 20, 80, 50, "-b", "1M", "--user-buffer-size", "4M"))


@cases((10,), (5, "-z"))
def test_sigkill_at_random_moments(rounds, *options):
    check_sigkill(rounds, *options)
