"""A capture, and the memory that reading it takes, do not grow with the job's work."""

from pathlib import Path

import pytest
from harness import (
    CAPTURE,
    MIB,
    PEAKLINE,
    PYTHON,
    WITH_PACKAGE,
    chunks,
    not_sanitized,
    profile,
    script,
)

BUSY_JOB = """
    import peakline, sys
    lines = "".join(f"    kept[{n}] = [bytes(70_000 + n % 999), str(n)]\\n" for n in range(200))
    open("work.py", "w").write("kept = {}\\ndef work(n):\\n" + lines)
    from work import work
    for n in range(int(sys.argv[1])):
        with peakline.step("train"):
            work(n)
        for part in range(10):
            peakline.mark(f"part {part} of batch {n}")
"""


def record(batches):
    report = profile(PYTHON, script(BUSY_JOB), batches, env=WITH_PACKAGE)
    assert report["steps"]
    return Path(CAPTURE).rename(f"{batches}.peak")


def memory_to_read(capture):
    return profile(PEAKLINE, "report", "--format", "json", "-o", "report.json", capture).peak


@not_sanitized
@pytest.mark.pitfall("a capture that keeps growing")
def test_ten_times_the_work_stays_within_the_limits():
    for capture in record(400), record(4000):
        assert capture.stat().st_size < 12 * MIB
        assert memory_to_read(capture) < 40 * MIB


@not_sanitized
def test_history_is_not_held_in_memory():
    capture = record(20)
    whole = capture.read_bytes()
    summary_offset = list(chunks(whole))[-1][0]
    history = whole[16:summary_offset]
    with Path("long.peak").open("wb") as long:
        long.write(whole[:16] + history * (100 * MIB // len(history)) + whole[summary_offset:])
    assert memory_to_read("long.peak") < memory_to_read(capture) + 16 * MIB
    Path("long.peak").unlink()
