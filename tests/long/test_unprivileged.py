"""A user with no privileges gets the same recording as root, and the same results from a suite."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from cpython_suite import AT_ONCE, DEBIAN_PYTHON, MODULES, cpython_suite
from foreign_suite import assert_same
from harness import AGENT, CAPTURE, MIB, PEAKLINE, Report, about, about_job, execute

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")

NOBODY = 65534
AS_NOBODY = "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"
PRIVATE_MIB = 96 + 16 + 48 + 40
JOB = Path(__file__).resolve().parent / "programs/unprivileged.py"


@pytest.fixture
def home(monkeypatch):
    """A working folder of that user's, with peakline in it. The checkout may be out of reach."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for source, place in (PEAKLINE, "bin"), (AGENT, "lib"), (JOB, "."):
            (folder / place).mkdir(exist_ok=True)
            shutil.copy(source, folder / place)
        os.chown(folder, NOBODY, NOBODY)
        monkeypatch.chdir(folder)
        yield folder


def record(*arguments):
    command = "bin/peakline", "run", "-o", CAPTURE, "--", DEBIAN_PYTHON, JOB.name, *arguments
    result = execute(*AS_NOBODY, *command)
    assert result.returncode == 0, result.stderr
    assert f"{JOB.name}:" in result.stderr
    user, started, forked, status = map(int, result.stdout.split())
    assert (user, status, Path(CAPTURE).stat().st_uid) == (NOBODY, 5, NOBODY)
    report = Report()
    assert report.damage == []
    assert report.process(started)["followed"]
    assert report.process(started)["peak_bytes"] == about_job(48)
    assert report.process(forked)["outcome"] == {"kind": "exited", "exit_code": 5}
    assert report.site("forked")["pids"] == [forked]
    assert report.cpu_s("burn") == pytest.approx(0.9, abs=0.2)
    assert 0.4 < report.line("sleep")["wait_s"] < 2
    return report


def test_lines_resident_bytes_time_and_children(home):
    report = record()
    assert report["notices"] == []
    assert report.peak == about_job(PRIVATE_MIB + 32 + 24)  # With the copies and the memfd.
    assert report.site("filled")["cow_bytes"] == about(32, within=2)
    assert report.site("sparse")["bytes"] == about(1024)
    for tag, mib in {"filled": 96 + 32, "sparse": 16, "memfd": 24, "forked": 40}.items():
        assert report.resident(tag) == about(mib, within=2), tag


def test_job_that_hides_its_pages(home):
    report = record("secretive")
    assert "shared memory could not be measured" in str(report["notices"])
    assert PRIVATE_MIB * MIB < report.peak < (PRIVATE_MIB + 32 + 24) * MIB
    assert report.resident("forked") == about(40, within=4)


def test_cpython(home, cache):
    options = {"launcher": AS_NOBODY, "peakline": home / "bin/peakline"}
    suites = [cpython_suite(DEBIAN_PYTHON, module, **options) for module in MODULES]
    assert_same(suites, home, cache, AT_ONCE)
