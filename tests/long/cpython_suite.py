"""The modules of CPython's tests that a profiler could disturb, and how to run one."""

import functools
from pathlib import Path

from foreign_suite import RESULTS, Suite
from harness import execute

DEBIAN_PYTHON = "/usr/bin/python3"
AT_ONCE = 3  # Each has two sides, and they mostly sleep.
RESOURCES = "all,-network,-urlfetch,-gui,-audio,-largefile,-cpu"

# With the fewest followed processes that each must have in its capture. The slowest come first.
MODULES = {
    "multiprocessing_spawn": 300,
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

# Debian's tests can be a release ahead of the interpreter. These crash it bare, results and all.
TOO_NEW = {
    ("3.14.7t", "asyncio"): ["test_get_context_uninitialized_segfault"],
    ("3.14.7t", "ctypes"): ["test_pointer_contents"],
    ("3.14.7t", "mmap"): ["test_setitem_*resize_reentrancy"],
}

# It skips itself if LD_PRELOAD is set. The variable stays, because system(), popen() and Go start
# programs where the agent cannot put it back. test_suites.py runs the test with it hidden.
VFORK_TEST = "test.test_subprocess.POSIXProcessTestCase.test_vfork_used_when_expected"
EXCUSED = {VFORK_TEST: "passed bare, skipped recorded"}


@functools.cache
def version_of(python):
    code = "import platform, sys; print(platform.python_version() + sys.abiflags, end='')"
    return execute(python, "-c", code).stdout


def find_entry(python, module):
    """Early 3.12 installs multiprocessing's tests without the entry for each start method."""
    method = module.partition("multiprocessing_")[2]
    if not method or execute(python, "-c", f"import test.test_{module}").returncode == 0:
        return [f"test_{module}"]
    Path(f"test_{method}.py").write_text(
        "from test._test_multiprocessing import install_tests_in_module_dict\n"
        f"install_tests_in_module_dict(globals(), {method!r})\n"
    )
    return [f"--testdir={Path.cwd()}", f"test_{method}"]


def cpython_suite(python, module, **options):
    entry = find_entry(python, module)

    def command(tests):
        matches = [f"--match={test}" for test in tests]
        matches += [f"--ignore={test}" for test in TOO_NEW.get((version_of(python), module), [])]
        rules = [f"--use={RESOURCES}", "--fail-env-changed", "--verbose"]
        return [python, "-m", "test", *rules, f"--junit-xml={RESULTS}", *matches, *entry]

    def check(report):
        assert report.root["followed"]
        assert sum(process["followed"] for process in report["processes"]) >= MODULES[module]
        assert any("/test/" in line.get("file", "") for line in report["lines"])

    return Suite(f"{version_of(python)} {module}", command, check, EXCUSED, **options)
