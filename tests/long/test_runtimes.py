"""Jobs that are not Python give the same output and status recorded, and the right peak.

Each works in four threads, takes signals and starts children. It then holds 256 MiB while a child
holds 64 MiB, and saves its /proc status, which says how much more its runtime needs.
"""

import re
import signal
from pathlib import Path
from subprocess import CompletedProcess

import pytest
from harness import KIB, MIB, Process, Report, about, execute, only, recorded

SOURCES = Path(__file__).resolve().parent / "programs/runtimes"
HELD_MIB, CHILD_MIB = 256, 64
JOB_TIMEOUT_S = 300
NO_CORE = "prlimit", "--core=0"


def compile_with(*command, **env):
    result = execute(*command, env=env)
    assert result.returncode == 0, result.stderr


def run(*command):
    """Not `execute`, which takes Rust's "runtime error" for a sanitizer's."""
    with Process([*NO_CORE, *command], text=True) as process:
        out, err = process.communicate(timeout=JOB_TIMEOUT_S)
    # Rust names the thread that overflowed by its id.
    return CompletedProcess(None, process.returncode, out, re.sub(r"\(\d+\)", "", err))


def check(*command, status=7, elsewhere_mib=0):
    bare = run(*command)
    assert bare.returncode == status, bare.stderr
    assert f"held {HELD_MIB * MIB}\n" in bare.stdout
    assert f"child {CHILD_MIB * MIB}" in bare.stdout
    assert bare.stdout.endswith("done\n")
    assert vars(run(*recorded(*command))) == vars(bare)

    report = Report()
    assert report.damage == []
    own = int(re.search(r"RssAnon:\s*(\d+)", Path("status").read_text())[1]) * KIB
    expected = own + (CHILD_MIB + elsewhere_mib) * MIB
    print(f"peak {report.peak / MIB:.1f} MiB, expected {expected / MIB:.1f} MiB")
    assert report.peak >= (HELD_MIB + CHILD_MIB) * MIB
    assert report.peak == pytest.approx(expected, rel=0.02)
    child = only(
        each for each in report["processes"] if "dd if=/dev/zero bs=64M" in each["command"]
    )
    assert child["followed"]
    assert child["peak_bytes"] == about(CHILD_MIB)
    return report


# ZGC keeps its heap in a memfd, fills it at once, and maps it three times.
@pytest.mark.parametrize(("collector", "memfd_mib"), [("G1", 0), ("Serial", 0), ("Z", 400)])
def test_java(collector, memfd_mib):
    compile_with("javac", "-d", ".", SOURCES / "Job.java")
    heap = ["-Xms400m", "-Xmx400m", f"-XX:+Use{collector}GC", "-XX:-UsePerfData"]
    report = check("java", *heap, "Job", status=128 + signal.SIGTERM, elsewhere_mib=memfd_mib)
    assert report.root["followed"]


def test_node():
    assert check("node", "--expose-gc", SOURCES / "job.js").root["followed"]


@pytest.mark.parametrize(
    ("cgo", "mode"), [("1", "exe"), ("0", "pie"), ("0", "exe")], ids=["cgo", "dynamic", "static"]
)
def test_go(cgo, mode):
    command = "go", "build", f"-buildmode={mode}", "-o", "job", SOURCES / "job.go"
    compile_with(*command, CGO_ENABLED=cgo)
    check("./job")
    assert run(*recorded("env", "-i", "A=1", "./job", "environment")).stdout == "[A=1]\n"


def test_rust():
    compile_with("rustc", "--edition=2021", "-g", "-O", SOURCES / "job.rs")
    report = check("./job", status=-signal.SIGABRT)
    assert report.resident("hold") == about(HELD_MIB)


def test_shell_pipeline():
    report = check("bash", SOURCES / "pipeline.sh", elsewhere_mib=HELD_MIB)
    assert sum(each["command"].startswith("expr ") for each in report["processes"]) == 40
    assert all(each["followed"] for each in report["processes"])
