"""Time and memory to turn the capture of a training run into a report."""

from markdown_table import print_table, size_text
from process_tree import run_weighed
from settings import Settings
from trials import capture_path, log_path, run_once

from tools import MEMRAY, MEMRAY_PROGRAM, PEAKLINE, PEAKLINE_PROGRAM

REPORTS = {
    PEAKLINE: {
        "peakline report": [PEAKLINE_PROGRAM, "report"],
        "peakline report --format json": [PEAKLINE_PROGRAM, "report", "--format", "json"],
    },
    MEMRAY: {"memray summary": [*MEMRAY_PROGRAM, "summary"]},
}


def cost_cells(command: list[str], repeats: int, settings: Settings) -> list[str]:
    command = [*command, str(capture_path(settings))]
    runs = [run_weighed(command, log_path(settings), settings.timeout_s) for _ in range(repeats)]
    if failure := max(each.failure for each in runs):
        return [failure, "-"]
    return [f"{min(each.wall_s for each in runs):.3f}", size_text(runs[-1].peak_bytes)]


def measure(settings: Settings) -> None:
    rows = []
    for tool in filter(REPORTS.__contains__, settings.tools):
        failure = run_once(tool, settings.workloads / "torch_train.py", settings).failure
        for name, command in REPORTS[tool].items():
            if failure:
                rows.append([f"`{name}`", f"recording {failure}", "-", "-"])
                continue
            size = size_text(capture_path(settings).stat().st_size)
            cells = cost_cells(command, settings.repeats_for(tool), settings)
            rows.append([f"`{name}`", size, *cells])
    print_table(
        "Reporting",
        "Each tool reads its own capture of torch_train.",
        ["Command", "Capture", "Seconds", "Peak RSS"],
        rows,
    )
