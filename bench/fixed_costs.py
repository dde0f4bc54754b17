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


def resident_bytes(tool: Tool, settings: Settings) -> int | None:
    run_once(tool, PROBES / "own_memory.py", settings)
    found = re.search(rb"^Rss: +(\d+) kB", log_path(settings).read_bytes(), re.MULTILINE)
    return int(found[1]) * 1024 if found else None


def memory_cell(tool: Tool, bare_bytes: int | None, settings: Settings) -> str:
    profiled_bytes = resident_bytes(tool, settings)
    return size_text(profiled_bytes - bare_bytes) if profiled_bytes and bare_bytes else "crashed"


def measure(settings: Settings) -> None:
    empty = [
        compare(prepare(PROBES / name, settings), settings) for name in ("empty.c", "empty.py")
    ]
    bare_bytes = resident_bytes(BARE, settings)
    print_table(
        "Fixed costs",
        "Wall time added to an empty program, and resident memory (shared pages and code included) "
        "added to a Python process that has been allocating for a while.",
        ["Tool", "Empty C program", "Empty Python script", "Memory added"],
        [
            [
                tool.name,
                *(startup_cell(result, tool) for result in empty),
                memory_cell(tool, bare_bytes, settings),
            ]
            for tool in settings.tools
        ],
    )
