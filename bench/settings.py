"""What the command line chose, as every section receives it."""

from dataclasses import dataclass
from pathlib import Path

from tools import BARE, PEAKLINE, Tool

BENCH = Path(__file__).resolve().parent
JOBS = BENCH / "jobs"


@dataclass(frozen=True)
class Settings:
    tools: list[Tool]
    workloads: Path
    only: list[str]
    repeats: int
    peer_repeats: int
    timeout_s: float
    command: list[str]
    inputs: list[str]
    calls: list[str]
    scratch: Path

    def repeats_for(self, tool: Tool) -> int:
        return self.repeats if tool in (BARE, PEAKLINE) else self.peer_repeats

    def sources(self) -> list[Path]:
        found = sorted(path for path in self.workloads.iterdir() if path.suffix in (".py", ".c"))
        return [path for path in found if not self.only or path.stem in self.only]
