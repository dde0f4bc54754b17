"""CPU time to export a large capture and a large trace in each format."""

from pathlib import Path

from generated_files import Shape, write_trace
from markdown_table import print_table, size_text
from process_tree import run
from settings import BENCH, Settings
from trials import capture_path, log_path, run_once

from tools import PEAKLINE, PEAKLINE_PROGRAM

COMMANDS = [
    ["report", "--format", "json"],
    *(
        ["export", "--format", name]
        for name in ("pprof", "speedscope", "folded", "perfetto", "csv")
    ),
]


def cells(words: list[str], source: Path, settings: Settings) -> list[str]:
    folder = settings.scratch / f"{source.name}-{words[-1]}"
    folder.mkdir()
    output = folder if words[-1] == "csv" else folder / "output"
    command = [PEAKLINE_PROGRAM, *words, str(source), "-o", str(output)]
    runs = [run(command, log_path(settings), settings.timeout_s) for _ in range(settings.repeats)]
    if failure := max(each.failure for each in runs):
        return [failure, "-"]
    written = sum(path.stat().st_size for path in folder.iterdir())
    return [f"{min(each.cpu_s for each in runs):.2f} s", size_text(written)]


def measure(settings: Settings) -> None:
    run_once(PEAKLINE, BENCH / "probes/many_stacks.py", settings)
    capture, trace = capture_path(settings), settings.scratch / "exported.json"
    write_trace(trace, Shape(python_depth=4, has_memory=True), 400 * 10**6)
    print_table(
        "Exporting",
        f"CPU time, for a capture of {size_text(capture.stat().st_size)} and a trace of 400 MB.",
        ["Command", "Capture", "Output", "Trace", "Output"],
        [
            [
                f"`{' '.join(words)}`",
                *cells(words, capture, settings),
                *cells(words, trace, settings),
            ]
            for words in COMMANDS
        ],
    )
    trace.unlink()
