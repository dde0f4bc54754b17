"""How fast other tools' files are read, beside simdjson, igzip and Python's pickle."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from generated_files import (
    KERNEL_US,
    STEP_MS,
    Shape,
    write_snapshot,
    write_step_traces,
    write_trace,
)
from markdown_table import print_table, size_text
from process_tree import run_weighed
from settings import BENCH, Settings

from tools import PEAKLINE_PROGRAM

MB = 10**6
SHAPES = {
    "Operators and kernels": Shape(),
    "Compact": Shape(separators=(",", ":")),
    "Pretty-printed": Shape(indent=4),
    "Stack-heavy, with memory": Shape(python_depth=20, has_memory=True),
}
LOAD_PICKLE = """
import os, pickle, sys, time
start = time.perf_counter()
snapshot = pickle.load(open(sys.argv[1], "rb"))
print(time.perf_counter() - start, flush=True)
os._exit(0)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int
    output: str

    def beside(self, peer_s: float) -> str:
        return (
            f"{self.seconds:.3f} s, **{peer_s / self.seconds:.1f}x**, {size_text(self.peak_bytes)}"
        )


def best(settings: Settings, *command: str | Path) -> Cost:
    log, words = settings.scratch / "output", list(map(str, command))
    runs = [run_weighed(words, log, settings.timeout_s) for _ in range(settings.repeats)]
    if failure := max(each.failure for each in runs):
        sys.exit(f"{command[0]} {failure}")
    return Cost(min(each.wall_s for each in runs), runs[-1].peak_bytes, log.read_text())


def analyse(settings: Settings, command: str, path: Path) -> Cost:
    return best(settings, PEAKLINE_PROGRAM, command, "--format", "json", path)


def trace_row(settings: Settings, name: str, source: Path, files: list[Path]) -> list[str]:
    peer = best(settings, settings.scratch / "simdjson", *files)
    size = sum(path.stat().st_size for path in files)
    ours = [
        analyse(settings, command, source).beside(peer.seconds) for command in ["steps", "report"]
    ]
    return [
        name,
        f"{size / MB:.0f} MB",
        f"{peer.seconds:.3f} s, {size_text(peer.peak_bytes)}",
        *ours,
    ]


def measure_traces(settings: Settings, trace: Path) -> None:
    build = ["c++", "-O3", "-march=native", "-std=c++17", str(BENCH / "probes/simdjson_trace.cpp")]
    subprocess.run([*build, "-lsimdjson", "-o", settings.scratch / "simdjson"], check=True)
    rows = []
    for name, shape in SHAPES.items():
        write_trace(trace, shape, 400 * MB)
        rows.append(trace_row(settings, name, trace, [trace]))
    folder = settings.scratch / "steps"
    rows.append(trace_row(settings, "4,000 step files", folder, write_step_traces(folder, 4000)))
    shutil.rmtree(folder)
    note = "Wall time, speed as a multiple of simdjson's, and peak RSS."
    print_table("Reading traces", note, ["Shape", "Size", "simdjson", "`steps`", "`report`"], rows)


def measure_growth(settings: Settings, trace: Path) -> None:
    rows = []
    for size in [40 * MB, 400 * MB, 4000 * MB]:
        steps = write_trace(trace, Shape(), size)
        cost = analyse(settings, "report", trace)
        report = json.loads(cost.output)
        totals = report["runs"][0]["steps_total_ms"], report["gpu"]["kernel_ms"]
        exact = totals == (steps * STEP_MS, steps * Shape().operators * KERNEL_US / 1000)
        speed = f"{trace.stat().st_size / MB / cost.seconds:.0f}"
        rows.append(
            [
                f"{size // MB} MB",
                f"{cost.seconds:.3f}",
                speed,
                size_text(cost.peak_bytes),
                "exact" if exact else "WRONG",
            ]
        )
    print_table(
        "Growth", "`report` on one shape.", ["Size", "Seconds", "MB/s", "Peak RSS", "Totals"], rows
    )


def measure_packed(settings: Settings, trace: Path) -> None:
    write_trace(trace, Shape(), 400 * MB)
    subprocess.run(["gzip", "--keep", "--force", trace], check=True)
    packed = trace.with_name(trace.name + ".gz")
    inflate = best(settings, "sh", "-c", 'igzip -dc "$0" >/dev/null', packed)
    rows = []
    for command in ["steps", "report"]:
        plain, cost = analyse(settings, command, trace), analyse(settings, command, packed)
        share = max(inflate.seconds, plain.seconds) / cost.seconds
        rows.append(
            [
                f"`{command}`",
                *(f"{each.seconds:.3f}" for each in [inflate, plain, cost]),
                f"{share:.0%}",
            ]
        )
    header = ["Command", "`igzip -d`", "Plain file", "Gzip file", "Share of the slower one's speed"]
    print_table("Gzip", "Seconds for a 400 MB trace.", header, rows)


def measure_snapshots(settings: Settings) -> None:
    path = settings.scratch / "snapshot.pickle"
    rows = []
    for allocations in [10_000, 200_000]:
        write_snapshot(path, allocations)
        peer = best(settings, sys.executable, "-c", LOAD_PICKLE, path)
        peer_s = float(peer.output)
        ours = analyse(settings, "report", path).beside(peer_s)
        rows.append(
            [size_text(path.stat().st_size), f"{peer_s:.3f} s, {size_text(peer.peak_bytes)}", ours]
        )
    note = "`pickle.load` is timed inside Python; peakline as a whole command."
    print_table("Snapshots", note, ["Size", "`pickle.load`", "`report`"], rows)


def measure(settings: Settings) -> None:
    trace = settings.scratch / "trace.json"
    measure_traces(settings, trace)
    measure_growth(settings, trace)
    measure_packed(settings, trace)
    measure_snapshots(settings)
