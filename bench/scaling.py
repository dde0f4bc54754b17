"""Whether time and memory grow no faster than the work, for every input, command and API."""

import fnmatch
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from c_probes import CORE, LIBRARY, WITH_PACKAGE, compile_probe
from grown_files import FILES, Writer
from markdown_table import print_table, size_text
from process_tree import Run, run_weighed
from settings import BENCH, Settings

from tools import PEAKLINE, PEAKLINE_PROGRAM

SHARES = (100, 10, 1)  # Each dimension's largest count is divided by these.
# Sorting, and tables that outgrow the caches, cost up to this much more for each item.
ALLOWANCE = 2.5
# Growth that ends below these is noise.
LEAST_CPU_S, LEAST_BYTES = 0.05, 16 * 2**20
OVER_BUDGET, CANNOT_ANSWER = 1, 2

COMMANDS = {
    "report": "report IN",
    "report json": "report --format json IN",
    "report html": "report --format html IN",
    "report --by stack": "report --by stack IN",
    "report --all-lines": "report --all-lines --top 1000000 IN",
    "report --at": "report --at 0.001 IN",
    "steps": "steps IN",
    "steps json": "steps --format json IN",
    "steps -o DIR/": "steps IN -o OUT/",
    "diff": "diff IN IN",
    "diff json": "diff --format json IN",
    "diff html": "diff --format html IN IN",
    "check": "check --max-peak 1KiB IN",
    "check --baseline": "check --max-growth 1% --baseline IN IN",
    "top": "top --once IN",
    "export csv": "export --format csv IN -o OUT/",
} | {
    f"export {name}": f"export --format {name} IN"
    for name in ("scalene", "pprof", "perfetto", "speedscope", "folded", "peak")
}
PYTHON = [*WITH_PACKAGE, sys.executable]
LOAD = "import peakline, sys; peakline.load(sys.argv[1])"

# The largest count, and the arguments of probes/grown_capture.c.
CAPTURES = {
    "stacks": (20_000, "stacks=N depth=12"),
    "lines": (10_000, "stacks=N lines=N"),
    "files": (5_000, "stacks=N lines=N files=N"),
    "depth": (20_000, "depth=N"),
    "line length": (50_000, "width=N"),
    "native frames": (20_000, "stacks=N natives=1"),
    "processes": (5_000, "processes=N"),
    "processes and lines": (3_000, "processes=N lines=N"),
    "devices": (2_000, "devices=N lines=N"),
    "moments": (20_000, "moments=N"),
    "steps": (10_000, "steps=N"),
    "steps and lines": (5_000, "steps=N stacks=N lines=N"),
    "tags": (50_000, "tags=N"),
    "refusals": (5_000, "stacks=N lines=N refusals=N"),
    "ranks": (1_000, "ranks=N"),
}
C_DIMENSIONS = {
    "live blocks": 1_000_000,
    "changes": 1_000_000,
    "tags": 50_000,
    "devices": 5_000,
    "stacks": 50_000,
    "threads": 5_000,
    "snapshots": 100_000,
    "checkpoints": 200_000,
    "steps": 200_000,
    "open steps": 100_000,
}
PYTHON_DIMENSIONS = {
    "live blocks": 200_000,
    "tags": 50_000,
    "stacks": 20_000,
    "snapshots": 50_000,
    "steps": 100_000,
}
CALLS = ("track", "queries", "export_json", "export_capture")

Commands = dict[str, list[str]]


@dataclass(frozen=True)
class Case:
    name: str
    largest: int
    prepare: Callable[[int, Path], Commands]  # From a count, and a folder to work in.


@dataclass(frozen=True)
class Cost:
    run: Run
    written_bytes: int


def growth(small: float, large: float, largest: float, least: float) -> float:
    """Of what the input adds to a small one's cost: 11 if that is in proportion."""
    noise = max(least / 10, small / 4)
    return (largest - small) / max(large - small, noise)


@dataclass(frozen=True)
class Result:
    command: str
    costs: list[Cost]

    @property
    def cpu_growth(self) -> float:
        small, large, largest = (cost.run.cpu_s for cost in self.costs)
        return growth(small, large, largest, LEAST_CPU_S)

    @property
    def excess(self) -> float:
        """Over the growth of the work: that of the input or, if it is faster, of the output."""
        small, large, largest = (cost.run.peak_bytes for cost in self.costs)
        work = max(11, self.costs[2].written_bytes / max(self.costs[1].written_bytes, 2**16))
        return max(self.cpu_growth, growth(small, large, largest, LEAST_BYTES)) / work

    @property
    def failure(self) -> str:
        failures = (cost.run for cost in self.costs if cost.run.status not in (0, OVER_BUDGET))
        return max((run.failure for run in failures), default="")

    @property
    def is_flagged(self) -> bool:
        return self.excess > ALLOWANCE or bool(self.failure)

    def cells(self) -> list[str]:
        times = " / ".join(f"{cost.run.cpu_s * 1000:.0f}" for cost in self.costs)
        peaks = " / ".join(f"{cost.run.peak_bytes / 2**20:.0f}" for cost in self.costs)
        mark = f" **{self.failure or 'flagged'}**" if self.is_flagged else ""
        written = size_text(self.costs[2].written_bytes)
        return [f"`{self.command}`", times, peaks, written, f"{self.excess:.1f}{mark}"]


def prepare_file(write: Writer, count: int, folder: Path) -> Commands:
    source = folder / "input"
    write(source, count)
    places = {"IN": str(source), "OUT/": f"{folder}/output/"}
    commands = {
        name: [PEAKLINE_PROGRAM, *(places.get(word, word) for word in words.split())]
        for name, words in COMMANDS.items()
    }
    return commands | {"peakline.load": [*PYTHON, "-c", LOAD, str(source)]}


def write_capture(program: Path, words: str, path: Path, count: int) -> None:
    subprocess.run([program, path, *words.replace("N", str(count)).split()], check=True)


def prepare_calls(program: list[str], dimension: str, count: int, folder: Path) -> Commands:
    output = str(folder / "output")
    commands = {calls: [*program, dimension, str(count), calls, output] for calls in CALLS}
    return commands | {"run": [*PEAKLINE.prefix(output), *commands["track"]]}


def cases(settings: Settings) -> Iterator[Case]:
    for name, (largest, write) in FILES.items():
        yield Case(name, largest, partial(prepare_file, write))
    capturer = compile_probe("grown_capture", CORE, settings)
    for name, (largest, words) in CAPTURES.items():
        write = partial(write_capture, capturer, words)
        yield Case(f"capture/{name}", largest, partial(prepare_file, write))
    from_c = [str(compile_probe("grown_tracker", LIBRARY, settings))]
    from_python = [*PYTHON, str(BENCH / "probes/grown_tracker.py")]
    for api, program, sizes in (
        ("c", from_c, C_DIMENSIONS),
        ("python", from_python, PYTHON_DIMENSIONS),
    ):
        for name, largest in sizes.items():
            yield Case(f"{api}/{name}", largest, partial(prepare_calls, program, name))


def cost_of(command: list[str], folder: Path, settings: Settings) -> Cost:
    log, output = folder / "log", folder / "output"
    run = run_weighed(command, log, settings.timeout_s)
    written = sum(
        path.stat().st_size for path in (log, output, *output.glob("*")) if path.is_file()
    )
    if output.is_dir():
        shutil.rmtree(output)
    output.unlink(missing_ok=True)
    return Cost(run, written)


def result_of(name: str, sizes: dict[Path, Commands], settings: Settings) -> Result | None:
    """None if the input cannot answer the command. Only a suspect result is measured again."""
    costs: list[Cost] = []
    for folder, commands in sizes.items():
        costs.append(cost_of(commands[name], folder, settings))
        if costs[0].run.status == CANNOT_ANSWER:
            return None
    for _ in range(settings.repeats - 1):
        if not Result(name, costs).is_flagged:
            break
        again = [cost_of(commands[name], folder, settings) for folder, commands in sizes.items()]
        costs = [min(pair, key=lambda c: c.run.cpu_s) for pair in zip(costs, again, strict=True)]
    return Result(name, costs)


def is_chosen(name: str, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)


def measure_case(case: Case, settings: Settings) -> list[Result]:
    root = settings.scratch / "scaling"
    sizes = {}
    for share in SHARES:
        folder = root / str(share)
        folder.mkdir(parents=True)
        sizes[folder] = case.prepare(case.largest // share, folder)
    results = []
    for name in sizes[folder]:
        if is_chosen(name, settings.calls) and (result := result_of(name, sizes, settings)):
            results.append(result)
    shutil.rmtree(root)
    return results


def measure(settings: Settings) -> None:
    rows, measured, flagged = [], 0, 0
    for case in cases(settings):
        if not is_chosen(case.name, settings.inputs):
            continue
        results = sorted(measure_case(case, settings), key=lambda each: -each.costs[2].run.cpu_s)
        measured += len(results)
        flagged += sum(result.is_flagged for result in results)
        rows += [
            [case.name, f"{case.largest:,}", *result.cells()]
            for result in results
            if result is results[0] or result.is_flagged or settings.inputs != ["*"]
        ]
    print_table(
        "Scaling",
        f"Of {measured} pairs of input and command, {flagged} grow over {ALLOWANCE} times as fast "
        "as the work. Figures are for a hundredth of the count, a tenth, and all of it. Without "
        "`--inputs`, only those and each input's slowest are listed.",
        ["Input", "Count", "Command", "CPU, ms", "Peak RSS, MiB", "Output", "Growth over work"],
        rows,
    )
