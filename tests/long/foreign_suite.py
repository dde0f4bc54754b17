"""Runs somebody else's tests bare and recorded, cut off from every network, and compares them."""

import dataclasses
import hashlib
import os
import re
import shlex
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from cluster_harness import isolated
from harness import CAPTURE, PEAKLINE, Report

SUITE_TIMEOUT_S = 3600
RERUNS = 3
RESULTS = "results.xml"
STATUS = "(exit status)"
# Process ids repeat across namespaces, and tests name their files after them.
OWN_FOLDERS = "mount -t tmpfs none /dev/shm; export TMPDIR=/run"


@dataclasses.dataclass
class Suite:
    name: str
    # Gives a command that writes RESULTS for the named tests, or for all if there are none.
    command: Callable[[list[str]], list[str]]
    check: Callable[[Report], None]  # Asserts that the capture is of this suite.
    # Tests that are known to differ, and how.
    excused: dict[str, str] = dataclasses.field(default_factory=dict)
    launcher: tuple[str, ...] = ()
    peakline: Path = PEAKLINE


@dataclasses.dataclass
class Comparison:
    outcomes: dict[str, str]  # Of the whole recorded run.
    processes: int
    flaky: dict[str, str]  # Differed in the whole run, and agreed when run again.
    excused: list[str]
    different: dict[str, str]


def read_outcomes(folder):
    path, log = folder / RESULTS, (folder / "log").read_text(errors="replace")
    if not path.exists():
        return {}
    # CPython's XML gives no name to a test whose subtests failed, but its log does.
    failed = re.findall(r"^(?:ERROR|FAIL): (\w+) \(([\w.]+?)(?:\.\1)?\)", log, re.MULTILINE)
    outcomes = {f"{owner}.{name}": "failure" for name, owner in failed}
    for case in ElementTree.parse(path).iterfind(".//testcase[@name]"):
        name = "::".join(filter(None, [case.get("classname"), case.get("name")]))
        kinds = {child.tag for child in case} & {"error", "failure", "skipped"}
        outcomes[name] = "+".join(sorted(kinds)) or "passed"
    return outcomes


def run(suite, folder, is_recorded, tests=()):
    folder.mkdir(parents=True)
    folder.chmod(0o777)  # The launcher may change the user.
    recorder = [suite.peakline, "run", "--quiet", "-o", CAPTURE, "--"] if is_recorded else []
    # A run in the background would otherwise hand on ignored signals.
    words = ["env", "--default-signal", *suite.launcher, *recorder, *suite.command(list(tests))]
    command = f"cd {shlex.quote(str(folder))} && {shlex.join(map(os.fspath, words))}"
    status, _ = isolated(
        f"{OWN_FOLDERS}; set +e; {command} </dev/null >log 2>&1; echo $?",
        env={"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": "", "HOME": str(folder)},
        timeout_s=SUITE_TIMEOUT_S,
    )
    return read_outcomes(folder) | {STATUS: status.strip()}


def differences(bare, recorded):
    return {
        name: f"{bare.get(name)} bare, {recorded.get(name)} recorded"
        for name in sorted(bare.keys() | recorded.keys())
        if bare.get(name) != recorded.get(name)
    }


def compare(suite, folder, cache):
    """Bare results are kept in pytest's cache. A stale one costs a re-run and hides nothing."""
    identity = shlex.join([suite.name, *suite.launcher, *suite.command([])])
    key = f"peakline/bare/{hashlib.sha256(identity.encode()).hexdigest()}"
    with ThreadPoolExecutor() as pool:
        recording = pool.submit(run, suite, folder / "recorded", True)
        bare = cache.get(key, None) or run(suite, folder / "bare", False)
    recorded = recording.result()
    assert len(bare) > 1, (folder / "bare/log").read_text(errors="replace")[-4000:]
    cache.set(key, bare)
    # A crash or a hang leaves no results, and might not happen again.
    assert len(recorded) > 1, (folder / "recorded/log").read_text(errors="replace")[-4000:]

    report = Report(capture=folder / "recorded" / CAPTURE)
    assert report.damage == []
    assert report["outcome"] == {"kind": "exited", "exit_code": int(recorded[STATUS])}
    suite.check(report)

    first = differences(bare, recorded)
    excused = [name for name, how in suite.excused.items() if first.get(name) == how]
    first = left = {name: how for name, how in first.items() if name not in excused}
    for turn in range(RERUNS):
        if not left:
            break
        tests = [name for name in left if name != STATUS]
        bare = run(suite, folder / f"bare-{turn}", False, tests)
        again = run(suite, folder / f"recorded-{turn}", True, tests)
        left = {
            name: how
            for name, how in left.items()
            if name not in again or again[name] != bare.get(name)
        }
    flaky = {name: how for name, how in first.items() if name not in left and name != STATUS}
    del recorded[STATUS]
    return Comparison(recorded, len(report["processes"]), flaky, excused, left)


def assert_same(suites, folder, cache, at_once=1):
    """Prints a line of counts for each suite, and one for all."""

    def compare_aloud(suite):
        found = compare(suite, folder / suite.name.replace(" ", "-"), cache)
        print(f"\n{suite.name}: {counts([found])}", end="", flush=True)
        for kind, tests in ("flaky", found.flaky), ("different", found.different):
            for name, how in tests.items():
                print(f"\n  {kind}: {name}: {how}", end="", flush=True)
        return found

    with ThreadPoolExecutor(at_once) as pool:
        futures = [pool.submit(compare_aloud, suite) for suite in suites]
    comparisons = [future.result() for future in futures]
    print(f"\nin all: {counts(comparisons)}")
    different = {
        f"{suite.name}: {name}": how
        for suite, found in zip(suites, comparisons, strict=True)
        for name, how in found.different.items()
    }
    assert different == {}


def counts(comparisons):
    outcomes = Counter(outcome for each in comparisons for outcome in each.outcomes.values())
    kinds = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    return (
        f"{outcomes.total()} tests ({kinds}) in {sum(each.processes for each in comparisons)} "
        f"processes; {sum(len(each.flaky) for each in comparisons)} flaky, "
        f"{sum(len(each.excused) for each in comparisons)} excused, "
        f"{sum(len(each.different) for each in comparisons)} different"
    )
