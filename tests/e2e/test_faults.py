"""When something that recording relies on fails, the job does not, and the gap is owned up to.

tests/long/test_fault_sweep.py fails every system call in turn, and has the cases that must wait.
"""

import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
from fault_harness import OUTPUT, SHELL_JOB, STATUS, Ordeal, assert_job_unharmed_and_gaps_told
from harness import (
    AGENT,
    CAPTURE,
    MIB,
    PEAKLINE,
    PYTHON,
    Process,
    Report,
    about_job,
    await_report,
    children,
    execute,
    not_sanitized,
    only,
    profile,
    profile_script,
    recorded,
    script,
    text_report,
)

UNRECORDED = "running the job without recording it: "


@not_sanitized
@pytest.mark.parametrize(
    ("injection", "told"),
    [
        (("launcher", "openat", "EROFS"), UNRECORDED + "job.peak: Read-only file system"),
        (("launcher", "clone", "EAGAIN"), UNRECORDED + "starting a process"),
        (("launcher", "clone", "EAGAIN", 2), "nothing was recorded: starting the recorder"),
        (("agent", "memfd_create", "EMFILE"), "could not reach the recorder"),
        (("recorder", "pwrite64", "ENOSPC", 3), "No space left on device"),
        (("recorder", "pread64", "EIO"), "statm could not be read"),
        (("recorder", "ppoll", "stop", 2, 2), "the recorder was stopped"),
        (("recorder", "pwrite64", "kill"), "the recorder died (Killed)"),
        (("epilogue", "pread64", "kill"), "could not be read back"),
    ],
    ids=lambda value: "-".join(map(str, value)) if isinstance(value, tuple) else "",
)
def test_failed_system_call(build, injection, told):
    assert told in assert_job_unharmed_and_gaps_told(Ordeal(build).run(*injection))


def limited(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


@not_sanitized
@pytest.mark.parametrize("count", range(4, 12))
def test_few_descriptors(count):
    result = execute(*recorded(*SHELL_JOB), preexec_fn=limited(resource.RLIMIT_NOFILE, count))
    assert (result.returncode, result.stdout) == (STATUS, OUTPUT)
    assert result.stderr or Report()["outcome"]["exit_code"] == STATUS


@pytest.mark.parametrize("option", ["-v", "-d"])
def test_child_with_no_room_for_the_agent(option):
    job = f"for mib in $(seq 8 20); do (ulimit {option} $((mib << 10)); exec sh -c :) || exit; done"
    report = profile("sh", "-c", job)
    assert report.stderr == ""
    assert sum(not process["followed"] for process in report["processes"]) == 13


def test_no_room_for_pending_signals():
    report = profile(*SHELL_JOB, status=STATUS, preexec_fn=limited(resource.RLIMIT_SIGPENDING, 0))
    assert "CPU time could not be given to lines" in only(report["notices"])


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", "0<&- 2>&-"])
def test_summary_with_nowhere_to_go(redirection):
    command = PEAKLINE, "run", "-o", CAPTURE, *SHELL_JOB
    result = execute("sh", "-c", f'exec "$@" {redirection}', "sh", *command)
    assert (result.returncode, result.stdout) == (STATUS, OUTPUT)
    assert Report().damage == []


@pytest.mark.parametrize("who", ["peakline-record", "signal-witness"])
def test_helper_that_is_left_stopped(who):
    with Process(recorded("sh", "-c", "cat; echo done; exit 7")) as process:
        await_report(lambda report: report["processes"])
        os.kill(children(process.pid)[who], signal.SIGSTOP)
        result = process.finish()
    assert (result.returncode, result.stdout, result.stderr) == (STATUS, OUTPUT, "")
    assert Report()["outcome"]["exit_code"] == STATUS


def test_signal_gets_through_without_the_witness():
    with Process(recorded("cat")) as process:
        await_report(lambda report: report["processes"])
        os.kill(children(process.pid)["signal-witness"], signal.SIGKILL)
        process.terminate()
        assert process.wait(20) == -signal.SIGTERM


def test_agents_file_is_removed_meanwhile():
    for source in PEAKLINE, AGENT:
        Path(source.parent.name).mkdir()
        shutil.copy(source, source.parent.name)
    job = f"rm lib/{AGENT.name}; sleep 1.1; echo done"
    result = execute("bin/peakline", "run", "-q", "-o", CAPTURE, "sh", "-c", job)
    assert (result.returncode, result.stdout, result.stderr) == (0, OUTPUT, "")
    assert "cannot read the agent's file" in only(Report()["notices"])


def test_limit_that_can_no_longer_be_read():
    Path("cgroup").mkdir()
    Path("cgroup/memory.max").write_text(f"{512 * MIB}\n")
    with Process(recorded("cat", options=["--cgroup", "cgroup"])) as process:
        await_report(lambda report: report.cpu.get("limit_source") == "cgroup")
        Path("loop").symlink_to("memory.max")
        Path("loop").replace("cgroup/memory.max")
        assert process.finish().returncode == 0
    assert Report().cpu["limit_bytes"] == 512 * MIB
    assert "limit could not be read" in only(Report()["notices"])


@pytest.mark.parametrize("byte", [0, 0x08, 0xFF])
def test_job_writes_over_its_ring(byte):
    job = script(
        f"""
        import ctypes, sys
        line = next(line for line in open("/proc/self/maps") if "peakline-ring" in line)
        start, end = (int(address, 16) for address in line.split()[0].split("-"))
        input()
        ctypes.memset(start, {byte}, end - start)
        block = b"x" * (50 << 20)
        print(len(block))
        sys.stdin.read()
        """
    )
    with Process(recorded(PYTHON, job)) as process:
        await_report(lambda report: report.sites)
        process.send_line()
        await_report(lambda report: report.peak > 50 * MIB and report["notices"])
        result = process.finish()
    report = Report()
    assert (result.returncode, result.stdout, report.peak) == (0, f"{50 * MIB}\n", about_job(50))
    assert "wrote over memory that belongs to the recording" in only(report["notices"])


@pytest.mark.parametrize("is_fifo", [False, True])
def test_source_that_is_gone(is_fifo):
    path = Path("gone.py").resolve()
    if is_fifo:
        os.mkfifo(path)
    report = profile_script(f"exec(compile('block = bytearray(9 << 20)', '{path}', 'exec'))")
    assert only(report["notices"]).startswith(f"{path} ")
    assert "its text is left out" in " ".join(text_report().split())


def test_library_that_is_emptied_between_two_look_ups(build):
    source = script(
        """
        #include <stdlib.h>
        void *block;
        void first(void) { block = malloc(8 << 20); }  // @first
        void second(void) { block = malloc(9 << 20); }
        """,
        "twice.c",
    )
    library = build(str(Path(source).resolve()), "twice.so")
    job = script(f"""
        import ctypes, _ctypes, os
        library = ctypes.CDLL("{library}")
        library.first()
        input()
        library.second()
        _ctypes.dlclose(library._handle)
        os.truncate("{library}", 0)
        print("emptied", flush=True)
    """)
    with Process(recorded(PYTHON, job)) as process:
        await_report(lambda report: report.allocated("first"))
        os.kill(children(process.pid)["peakline-record"], signal.SIGSTOP)
        result = process.finish("\n")
    assert (result.returncode, result.stdout, result.stderr) == (0, "emptied\n", "")
    assert f"{library} changed or could not be read" in "".join(Report()["notices"])
