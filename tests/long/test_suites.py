"""CPython's and NumPy's own tests have the same outcome, test by test, bare and recorded.

PEAKLINE_SUITE_PYTHONS  interpreters that have their tests, as tools/install-python-suites prints
PEAKLINE_NUMPY_PYTHON   an interpreter that has tests/requirements-suites.txt
"""

import os
from dataclasses import replace
from pathlib import Path

import pytest
from cpython_suite import AT_ONCE, DEBIAN_PYTHON, MODULES, VFORK_TEST, cpython_suite, version_of
from foreign_suite import RESULTS, Suite, assert_same, run
from harness import CAPTURE, CHECKOUT, MIB, Report, execute

SUITE_PYTHONS = os.environ.get("PEAKLINE_SUITE_PYTHONS", DEBIAN_PYTHON).split(":")
NUMPY_PYTHON = os.environ.get("PEAKLINE_NUMPY_PYTHON", f"{CHECKOUT}/.venv/suites/bin/python")


@pytest.mark.parametrize("python", SUITE_PYTHONS, ids=version_of)
def test_cpython(python, tmp_path, cache):
    assert_same([cpython_suite(python, module) for module in MODULES], tmp_path, cache, AT_ONCE)


@pytest.mark.parametrize("python", SUITE_PYTHONS, ids=version_of)
def test_excused_test_agrees_once_the_variable_is_hidden(python, tmp_path):
    plain = cpython_suite(python, "subprocess")
    hidden = replace(
        plain, command=lambda tests: ["env", "-u", "LD_PRELOAD", *plain.command(tests)]
    )
    bare = run(hidden, tmp_path / "bare", False, [VFORK_TEST])
    if bare.get(VFORK_TEST) != "passed":
        pytest.skip("this version does not run that test")
    assert run(hidden, tmp_path / "recorded", True, [VFORK_TEST]) == bare
    assert Report(capture=tmp_path / "recorded" / CAPTURE).root["followed"]


def test_numpy(tmp_path, cache):
    code = "import numpy; print(numpy.__version__, numpy.__path__[0])"
    version, package = execute(NUMPY_PYTHON, "-c", code).stdout.strip().split(" ", 1)

    def node_of(test):
        """From `_core.tests.test_x.TestY::test_z` to `.../_core/tests/test_x.py::TestY::test_z`."""
        owner, name = test.split("::", 1)
        parts = owner.split(".")
        return "::".join([f"{Path(package, *parts[:3])}.py", *parts[3:], name])

    def command(tests):
        nodes = map(node_of, tests) if tests else [f"{package}/_core"]
        # Without a configuration of its own, pytest would look above the package and find ours.
        own = ["-c", os.devnull, f"--rootdir={package}", f"--confcutdir={package}"]
        rules = ["-q", "-m", "not slow", "-p", "no:cacheprovider", "--basetemp=temporary"]
        path = f"PATH={Path(NUMPY_PYTHON).parent}:{os.defpath}"  # Some tests build with meson.
        return [
            "env",
            path,
            NUMPY_PYTHON,
            "-m",
            "pytest",
            *own,
            *rules,
            f"--junit-xml={RESULTS}",
            *nodes,
        ]

    def check(report):
        assert report.root["followed"]
        assert report.peak > 100 * MIB
        assert any(line.get("file", "").startswith(package) for line in report["lines"])

    assert_same([Suite(f"numpy {version}", command, check)], tmp_path, cache)
