"""Fixtures of the tests that run the program. e2e/harness.py lists the variables they read."""

import subprocess

import pytest

pytest.register_assert_rewrite("harness", "samples")

from harness import PROGRAMS, TIMEOUT_S


@pytest.fixture(autouse=True)
def _work_in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def chromium():
    import browser  # Only now, since a guest has no Playwright.

    with browser.launch() as launched:
        yield launched


@pytest.fixture
def build(tmp_path):
    """Compiles a file of programs/. An output whose name ends in .so is a shared library."""

    def compile_program(source, output, *flags):
        compiler = "c++" if source.endswith(".cpp") else "cc"
        kind = ["-shared", "-fPIC"] if output.endswith(".so") else []
        common = ["-O2", "-g", "-Wall", "-Wextra", "-D_GNU_SOURCE", "-pthread"]
        path = tmp_path / output
        command = [compiler, *common, *kind, PROGRAMS / source, "-o", path, *flags]
        subprocess.run(command, check=True, timeout=TIMEOUT_S)
        return str(path)

    return compile_program
