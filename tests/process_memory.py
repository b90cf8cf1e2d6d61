"""The bytes of memory that this process has. The scripts of `run_script` can import this."""

import os
from pathlib import Path


def _statm(field):
    return int(Path("/proc/self/statm").read_text().split()[field]) * os.sysconf("SC_PAGESIZE")


def mapped():
    """What RLIMIT_AS limits."""
    return _statm(0)


def resident():
    """What is in physical memory."""
    return _statm(1)


def data():
    """What RLIMIT_DATA limits, and the stack."""
    return _statm(5)
