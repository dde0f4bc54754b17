"""CPU time of a bare and a recorded job that share one core, and so meet the same noise."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean, median

from markdown_table import print_table
from settings import JOBS, Settings
from trials import prepare

from tools import BARE, PEAKLINE


def cpu_s(process: subprocess.Popen[bytes]) -> float:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{process.args!r} ended with status {process.returncode}")
    return usage.ru_utime + usage.ru_stime


def ratio_on(core: int, program: Path, settings: Settings) -> float:
    capture, nowhere = settings.scratch / f"core-{core}.peak", subprocess.DEVNULL
    pinned = ["taskset", "--cpu-list", str(core)]
    bare, recorded = [
        subprocess.Popen(pinned + tool.command(program, capture), stdout=nowhere, stderr=nowhere)
        for tool in (BARE, PEAKLINE)
    ]
    return cpu_s(recorded) / cpu_s(bare)


def ratios_of(program: Path, settings: Settings) -> list[float]:
    """One pair at a time on each core."""
    cores, ratios = sorted(os.sched_getaffinity(0)), list[float]()
    with ThreadPoolExecutor(len(cores)) as pool:
        while missing := settings.repeats - len(ratios):
            ratios += pool.map(lambda core: ratio_on(core, program, settings), cores[:missing])
    return ratios


def measure(settings: Settings) -> None:
    for folder in JOBS, settings.workloads:
        results = {
            source.stem: ratios_of(prepare(source, settings), settings)
            for source in replace(settings, workloads=folder).sources()
        }
        if not results:
            continue
        rows = [
            [name, f"{median(ratios):.3f}", f"{min(ratios):.2f} to {max(ratios):.2f}"]
            for name, ratios in results.items()
        ]
        mean = geometric_mean(map(median, results.values()))
        print_table(
            f"Side by side: {folder.name}",
            f"CPU time of the recorded job and its recorder over the bare job's, in "
            f"{settings.repeats} pairs. Sharing a core doubles the wall time, and with it the part "
            "of the cost that goes by the clock.",
            ["Workload", "Median", "Range"],
            [*rows, ["Geometric mean", f"**{mean:.3f}**", ""]],
        )
