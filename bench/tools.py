"""How each profiler is started, with its default settings."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

PEAKLINE_PROGRAM = os.environ.get("PEAKLINE", str(Path(__file__).parents[1] / "build/bin/peakline"))
MEMRAY_PROGRAM = [sys.executable, "-m", "memray"]
SCALENE_PROGRAM = [sys.executable, "-m", "scalene"]


@dataclass(frozen=True)
class Tool:
    name: str
    prefix: Callable[[str], list[str]]  # From the capture's path.
    is_interpreter: bool = False  # It takes the script in place of Python.

    def can_run(self, program: Path) -> bool:
        return program.suffix == ".py" or not self.is_interpreter

    def command(self, program: Path, capture: Path) -> list[str]:
        python = [sys.executable] if program.suffix == ".py" and not self.is_interpreter else []
        return [*self.prefix(str(capture)), *python, str(program)]


BARE = Tool("bare", lambda out: [])
PEAKLINE = Tool("peakline", lambda out: [PEAKLINE_PROGRAM, "run", "-q", "-o", out, "--"])
MEMRAY = Tool("memray", lambda out: [*MEMRAY_PROGRAM, "run", "-q", "-o", out], True)
SCALENE = Tool("Scalene", lambda out: [*SCALENE_PROGRAM, "run", "-o", out], True)
HEAPTRACK = Tool("heaptrack", lambda out: ["heaptrack", "-o", out])

TOOLS = {tool.name.lower(): tool for tool in (PEAKLINE, MEMRAY, SCALENE, HEAPTRACK)}
