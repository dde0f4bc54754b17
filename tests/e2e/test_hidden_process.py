"""Without privileges, the recorder cannot look into a process that is not dumpable."""

import os

import pytest
from harness import PYTHON, Process, Report, await_report, holds, recorded, script

NO_PRIVILEGES = [] if os.geteuid() else ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
SHARED_NOTE = "some shared memory could not be measured"


def record(allocation, is_dumpable, until):
    job = script(f"""
        import ctypes, mmap, os, sys
        ctypes.CDLL(None).prctl(4, {is_dumpable:d}, 0, 0, 0)  # PR_SET_DUMPABLE
        block = b"x" * (32 << 20)  # @block
        {allocation}  # @shared
        sys.stdin.read()
    """)
    with Process([*NO_PRIVILEGES, *recorded(PYTHON, job)]) as process:
        await_report(until)
        assert process.finish().returncode == 0
    return Report()


@pytest.mark.parametrize(
    "allocation",
    ["os.write(os.memfd_create('a'), block)", "(view := mmap.mmap(-1, 32 << 20)).write(block)"],
    ids=["memfd", "anonymous"],
)
def test_shared_memory_is_counted_or_said_to_be_missing(allocation):
    assert record(allocation, True, until=holds("shared", 32))["notices"] == []
    hidden = record(allocation, False, until=lambda report: SHARED_NOTE in str(report["notices"]))
    assert holds("block", 32)(hidden)
