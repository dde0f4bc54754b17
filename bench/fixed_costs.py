"""What each tool costs however short the job: start-up time, and memory inside the process."""

import re

from markdown_table import print_table, size_text
from settings import BENCH, Settings
from trials import Trials, compare, log_path, prepare, run_once

from tools import BARE, Tool

PROBES = BENCH / "probes"


def startup_cell(result: dict[Tool, Trials], tool: Tool) -> str:
    if tool not in result:
        return "-"
    if not result[tool].runs:
        return result[tool].trouble
    return f"{(result[tool].wall_s - result[BARE].wall_s) * 1000:.1f} ms"


def process_cell(result: dict[Tool, Trials], tool: Tool) -> str:
    if tool not in result:
        return "-"
    # Seconds for a thousand are milliseconds for one.
    return result[tool].trouble or f"{result[tool].cpu_s - result[BARE].cpu_s:.2f} ms"


def probe_memory(tool: Tool, settings: Settings) -> int | str:
    """The probe's resident bytes, or why there is no figure."""
    failure = run_once(tool, PROBES / "own_memory.py", settings).failure
    return (
        failure or int(re.findall(rb"\bRss: +(\d+) kB", log_path(settings).read_bytes())[0]) * 1024
    )


def memory_cell(tool: Tool, bare_bytes: int, settings: Settings) -> str:
    result = probe_memory(tool, settings)
    return result if isinstance(result, str) else size_text(result - bare_bytes)


def measure(settings: Settings) -> None:
    empty = [
        compare(prepare(PROBES / name, settings), settings) for name in ("empty.c", "empty.py")
    ]
    many = compare(prepare(PROBES / "many_processes.c", settings), settings)
    bare_bytes = int(probe_memory(BARE, settings))
    print_table(
        "Fixed costs",
        "Wall time added to an empty program, CPU time added for each process that a job starts, "
        "and resident memory (shared pages and code included) "
        "added to a Python process that has been allocating for a while. Scalene's "
        "figures include importing torch, which it does whenever torch is installed.",
        ["Tool", "Empty C program", "Empty Python script", "Each further process", "Memory added"],
        [
            [
                tool.name,
                *(startup_cell(result, tool) for result in empty),
                process_cell(many, tool),
                memory_cell(tool, bare_bytes, settings),
            ]
            for tool in settings.tools
        ],
    )
