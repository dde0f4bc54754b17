"""What libpeakline's calls cost, from C and from Python."""

import subprocess
import sys
from pathlib import Path

from c_probes import LIBRARY, WITH_PACKAGE, compile_probe
from markdown_table import print_table
from settings import BENCH, Settings

from tools import PEAKLINE


def rows_of(*command: str | Path) -> list[list[str]]:
    printed = subprocess.check_output([*WITH_PACKAGE, *command], text=True)
    return [line.split("\t") for line in printed.splitlines()]


def measure_c(settings: Settings) -> None:
    rows = rows_of(compile_probe("tracking", LIBRARY, settings))
    print_table(
        "Tracking from C",
        "Wall time of a pair of calls, as the best of 5 rounds, through the shared library.",
        ["Calls", "ns", "Times the first"],
        [[name, ns, f"{float(ns) / float(rows[0][1]):.1f}"] for name, ns in rows],
    )


def measure_python(settings: Settings) -> None:
    capture = str(settings.scratch / "tracking.peak")
    command = sys.executable, BENCH / "probes/marking.py"
    idle, recorded = rows_of(*command), rows_of(*PEAKLINE.prefix(capture), *command)
    print_table(
        "Marks from Python",
        "A loop's figure is the best of 5 rounds; a lone mark's is the median of 500.",
        ["Call", "Idle, ns", "Under `peakline run`, ns"],
        [[*row, other[1]] for row, other in zip(idle, recorded, strict=True)],
    )
    print_table(
        "A process after a recording",
        "The same work before a `peakline.record` block and after it, as the best of 200 rounds.",
        ["Work", "Before, ns", "After, ns"],
        rows_of(sys.executable, BENCH / "probes/after_recording.py", capture),
    )


def measure(settings: Settings) -> None:
    measure_c(settings)
    measure_python(settings)
