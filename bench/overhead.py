"""How much each tool slows each workload, and how much it writes."""

import sys
from dataclasses import replace
from statistics import geometric_mean

from markdown_table import print_table, size_text
from settings import JOBS, Settings
from trials import Trials, compare, prepare

from tools import BARE, Tool

Result = dict[Tool, Trials]


def ratios(result: Result, tool: Tool) -> tuple[float, float] | None:
    if tool not in result or not result[tool].runs:
        return None
    return result[tool].cpu_s / result[BARE].cpu_s, result[tool].wall_s / result[BARE].wall_s


def ratio_cell(result: Result, tool: Tool) -> str:
    if tool not in result:
        return "-"
    pair = ratios(result, tool)
    figures = f"{pair[0]:.2f} / {pair[1]:.2f}" if pair else ""
    return "; ".join(filter(None, [figures, result[tool].trouble]))


def mean_cell(results: list[Result], tool: Tool) -> str:
    pairs = [pair for result in results if (pair := ratios(result, tool))]
    if not pairs:
        return "-"
    cpu, wall = map(geometric_mean, zip(*pairs, strict=True))
    coverage = f" ({len(pairs)} of {len(results)})" if len(pairs) < len(results) else ""
    return f"**{cpu:.3f} / {wall:.3f}**{coverage}"


def size_cell(result: Result, tool: Tool) -> str:
    return size_text(result[tool].capture_bytes) if ratios(result, tool) else "-"


def measure(settings: Settings) -> None:
    results: dict[str, Result] = {}
    for source in settings.sources():
        print(f"running {source.stem}", file=sys.stderr)
        results[source.stem] = compare(prepare(source, settings), settings)

    tools = settings.tools
    names = [tool.name for tool in tools]
    rows = [
        [
            name,
            f"{result[BARE].cpu_s:.2f} / {result[BARE].wall_s:.2f}",
            *(ratio_cell(result, tool) for tool in tools),
        ]
        for name, result in results.items()
    ]
    means = ["Geometric mean", "", *(mean_cell(list(results.values()), tool) for tool in tools)]
    print_table(
        "Overhead",
        "CPU (user and system, whole process tree) / wall time, as ratios to the bare job. Best of "
        f"{settings.repeats} for bare and peakline, of {settings.peer_repeats} for the others. "
        "All tools have their default settings: memray then skips workers and small objects.",
        ["Workload", "Bare CPU / wall, s", *names],
        [*rows, means],
    )
    print_table(
        "Capture size",
        "All files that one run wrote.",
        ["Workload", *names],
        [[name, *(size_cell(result, tool) for tool in tools)] for name, result in results.items()],
    )


def measure_jobs(settings: Settings) -> None:
    measure(replace(settings, workloads=JOBS))
