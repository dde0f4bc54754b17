"""Compares peakline's peak with one measured from outside, during the same run."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

from markdown_table import print_table, size_text
from process_tree import descendants
from settings import Settings

from tools import PEAKLINE, PEAKLINE_PROGRAM

POLL_S = 0.002
PROFILER_NAMES = {"peakline", "signal-witness", "peakline-record"}


def read_proc(path: str) -> str:
    try:
        return Path("/proc", path).read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):  # The process has just ended.
        return ""


def field_bytes(path: str, name: str) -> int:
    found = re.search(rf"^{name}: +(\d+) kB", read_proc(path), re.MULTILINE)
    return int(found[1]) * 1024 if found else 0


def anonymous_bytes() -> int:
    """Of the job's processes, with each shared page counted once."""
    return sum(
        field_bytes(f"{pid}/smaps_rollup", "Pss_Anon")
        for pid in descendants(os.getpid())
        if read_proc(f"{pid}/comm").strip() not in PROFILER_NAMES
    )


def poll_levels(command: list[str]) -> list[int]:
    shared_before = field_bytes("meminfo", "Shmem")
    levels = []
    with subprocess.Popen(command, stdout=sys.stderr) as job:
        while job.poll() is None:
            shared_growth = max(field_bytes("meminfo", "Shmem") - shared_before, 0)
            levels.append(anonymous_bytes() + shared_growth)
            time.sleep(POLL_S)
    if job.returncode:
        sys.exit(f"{shlex.join(command)} ended with status {job.returncode}")
    return levels


def measure(settings: Settings) -> None:
    capture = str(settings.scratch / "accuracy.peak")
    levels = poll_levels([*PEAKLINE.prefix(capture), *settings.command])
    output = subprocess.check_output([PEAKLINE_PROGRAM, "report", "--format", "json", capture])
    report = json.loads(output)
    cpu = report["devices"]["cpu"]
    peak, polled = cpu["peak_bytes"], max(levels)
    print_table(
        "Accuracy",
        "The polled peak is the highest sum of the job's Pss_Anon and the machine's growth in Shmem "
        f"over {len(levels)} polls in {report['duration_s']:.1f} s. It misses shorter spikes, and "
        "includes peakline's rings and any shared memory that other jobs create meanwhile.",
        ["Job", "peakline's peak", "Polled peak", "Difference", "`unknown`"],
        [
            [
                f"`{shlex.join(Path(word).name for word in settings.command)}`",
                size_text(peak),
                size_text(polled),
                f"{peak / polled - 1:+.2%}",
                f"{cpu['remainder'].get('unknown', 0) / peak:.2%}",
            ]
        ],
    )
