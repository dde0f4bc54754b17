"""The modules of CPython's tests that a profiler could disturb, and how to run one."""

import functools

from foreign_suite import RESULTS, Suite
from harness import execute

DEBIAN_PYTHON = "/usr/bin/python3"
AT_ONCE = 3  # Each has two sides, and they mostly sleep.
RESOURCES = "all,-network,-urlfetch,-gui,-audio,-largefile,-cpu"

# With the fewest followed processes that each must have in its capture. The slowest come first.
MODULES = {
    "multiprocessing_spawn": 400,
    "asyncio": 30,
    "multiprocessing_forkserver": 400,
    "multiprocessing_fork": 400,
    "subprocess": 200,
    "signal": 20,
    "threading": 40,
    "os": 30,
    "gc": 5,
    "ctypes": 10,
    "mmap": 1,
}


@functools.cache
def version_of(python):
    code = "import platform, sys; print(platform.python_version() + sys.abiflags, end='')"
    return execute(python, "-c", code).stdout


def cpython_suite(python, module, **options):
    def command(tests):
        matches = [f"--match={test}" for test in tests]
        rules = [f"--use={RESOURCES}", "--fail-env-changed", "--verbose"]
        return [python, "-m", "test", *rules, f"--junit-xml={RESULTS}", *matches, f"test_{module}"]

    def check(report):
        assert report.root["followed"]
        assert sum(process["followed"] for process in report["processes"]) >= MODULES[module]
        assert any("/test/" in line.get("file", "") for line in report["lines"])

    return Suite(f"{version_of(python)} {module}", command, check, **options)
