"""Runs one program bare and under each tool, in turns, so that drift affects all alike."""

import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from process_tree import Run, run
from settings import Settings

from tools import BARE, Tool


@dataclass
class Trials:
    runs: list[Run] = field(default_factory=list)  # Those that succeeded.
    failures: list[str] = field(default_factory=list)
    capture_bytes: int = 0

    # Noise only ever adds time, so the least is the best estimate.
    @property
    def cpu_s(self) -> float:
        return min(each.cpu_s for each in self.runs)

    @property
    def wall_s(self) -> float:
        return min(each.wall_s for each in self.runs)

    @property
    def trouble(self) -> str:
        if not self.failures:
            return ""
        return f"{self.failures[0]}, {len(self.failures)} of {len(self.failures) + len(self.runs)}"


def prepare(source: Path, settings: Settings) -> Path:
    if source.suffix != ".c":
        return source
    program = settings.scratch / source.stem
    subprocess.run(["cc", "-O2", "-g", "-pthread", "-o", program, source, "-lm"], check=True)
    return program


def capture_path(settings: Settings) -> Path:
    return settings.scratch / "captures" / "capture"


def log_path(settings: Settings) -> Path:
    return settings.scratch / "log"


def run_once(tool: Tool, program: Path, settings: Settings) -> Run:
    """The capture and the log last until the next run."""
    capture = capture_path(settings)
    shutil.rmtree(capture.parent, ignore_errors=True)
    capture.parent.mkdir()
    result = run(tool.command(program, capture), log_path(settings), settings.timeout_s)
    if result.failure:
        last_words = log_path(settings).read_text(errors="replace")[-300:].strip()
        print(f"{program.stem}, {tool.name}: {result.failure}\n{last_words}", file=sys.stderr)
    return result


def compare(program: Path, settings: Settings) -> dict[Tool, Trials]:
    trials = {tool: Trials() for tool in (BARE, *settings.tools) if tool.can_run(program)}
    for turn in range(max(map(settings.repeats_for, trials))):
        for tool, record in trials.items():
            if turn >= settings.repeats_for(tool):
                continue
            result = run_once(tool, program, settings)
            if result.failure:
                record.failures.append(result.failure)
                continue
            record.runs.append(result)
            files = capture_path(settings).parent.iterdir()
            record.capture_bytes = sum(file.stat().st_size for file in files)
    if not trials[BARE].runs:
        sys.exit(f"{program} fails without any profiler")
    return trials
