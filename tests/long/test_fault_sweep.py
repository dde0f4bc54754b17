"""Whichever of its system calls fails, peakline leaves the job unharmed and says what is missing.

One run lists the calls that the launcher, the recorder, the agent and the rest make. Each is then
failed at its first few turns and at some later ones: once, and from there on. The other cases
here need a mount namespace, or have to wait until peakline gives up on something.
"""

import collections
import contextlib
import fcntl
import os
import random
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from fault_harness import (
    EVER,
    OUTPUT,
    SHELL_JOB,
    STATUS,
    Ordeal,
    assert_job_unharmed_and_gaps_told,
    call_numbers,
)
from harness import (
    CAPTURE,
    MIB,
    PEAKLINE,
    PYTHON,
    TIMEOUT_S,
    WITH_PACKAGE,
    Process,
    Report,
    await_report,
    children,
    eventually,
    execute,
    only,
    recorded,
    script,
)

EARLY_TURNS, LATER_TURNS = 4, 4

# With valid arguments these do not fail, and no sandbox forbids them.
INFALLIBLE = """brk clock_gettime clock_nanosleep close exit exit_group futex getegid geteuid getgid
    getpgid getpgrp getpid getppid gettid getuid munmap poll restart_syscall rseq rt_sigaction
    rt_sigpending rt_sigprocmask rt_sigreturn rt_sigtimedwait sched_yield set_robust_list wait4"""
JOBS_OWN = "clone clone3 execve kill mprotect tgkill write"
ERRORS = {
    "EMFILE": "accept4 dup fcntl memfd_create openat pidfd_open pipe2 socket socketpair",
    "EAGAIN": "clone clone3 connect timer_create",
    "ENOSPC": "ftruncate pwrite64 write",
    "EIO": "getdents64 newfstatat pread64 read statx",
    "EPERM": "close_range getrandom getsockopt ioctl kill prctl prlimit64 setsid sysinfo uname",
}


def error_for(call):
    return next((error for error, calls in ERRORS.items() if call in calls.split()), "ENOMEM")


def turns_of(count):
    later = range(EARLY_TURNS + 1, count + 1)
    early = range(1, min(count, EARLY_TURNS) + 1)
    return [*early, *sorted(random.sample(later, min(len(later), LATER_TURNS)))]


def sweep(ordeal, cases):
    failures, met = [], 0
    for case in cases:
        try:
            result = ordeal.run(*case)
            met += any(was_met for _, _, was_met in result.calls)
            assert_job_unharmed_and_gaps_told(result)
        except (AssertionError, subprocess.TimeoutExpired) as failure:
            failures.append(case)
            print(case, repr(failure)[:300], flush=True)
    print(f"{len(cases)} runs, {met} of which met their fault")
    assert met > len(cases) / 2
    assert failures == []


def calls_of(ordeal, who):
    names = {number: name for name, number in call_numbers().items()}
    result = ordeal.run(who, None, "0", last=0)
    assert assert_job_unharmed_and_gaps_told(result) == ""
    return collections.Counter(names[number] for _, number, _ in result.calls if number in names)


@pytest.mark.parametrize("who", ["launcher", "agent", "recorder", "witness", "epilogue"])
def test_each_call_fails(build, who):
    ordeal = Ordeal(build)
    spared = INFALLIBLE.split() + (JOBS_OWN.split() if who == "agent" else [])
    cases = [
        (who, call, error_for(call), turn, last)
        for call, count in sorted(calls_of(ordeal, who).items())
        if call not in spared
        for turn in turns_of(count)
        for last in ([turn, EVER] if turn < count else [EVER])
    ]
    sweep(ordeal, cases)


@pytest.mark.parametrize("fault", ["kill", "stop"])
@pytest.mark.parametrize("who", ["recorder", "witness", "epilogue"])
def test_helper_is_killed_or_stopped_at_any_call(build, who, fault):
    ordeal = Ordeal(build)
    count = calls_of(ordeal, who).total()
    turns = sorted(random.sample(range(1, count + 1), min(count, 20)))
    sweep(ordeal, [(who, None, fault, turn, turn) for turn in turns])


@pytest.mark.parametrize(
    ("injection", "told"),
    [
        (("recorder", "pwrite64", "hang", 1), "the recorder has not finished"),
        (("recorder", "pwrite64", "hang", 4), "the recorder has not finished"),
        (("recorder", "openat", "hang", 30), "the recorder has not finished"),
        (("epilogue", "pread64", "hang"), "could not be read back"),
    ],
)
def test_file_server_stops_answering(build, injection, told):
    assert told in assert_job_unharmed_and_gaps_told(Ordeal(build).run(*injection))


def test_nobody_reads_standard_error():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    with Process([PEAKLINE, "run", "-o", CAPTURE, *SHELL_JOB], stderr=writer) as process:
        assert (process.wait(TIMEOUT_S), process.stdout.read()) == (STATUS, OUTPUT.encode())
    os.close(reader)
    os.close(writer)
    assert Report().damage == []


def test_signals_get_past_a_stopped_witness():
    job = script("""
        import signal, sys
        signal.signal(signal.SIGUSR1, lambda *_: print("got it", flush=True))
        print("ready", flush=True)
        sys.stdin.read()
    """)
    with Process(recorded(PYTHON, job)) as process:
        process.read_line()
        await_report(lambda report: report["processes"])
        os.kill(children(process.pid)["signal-witness"], signal.SIGSTOP)
        for _ in range(3):
            process.send_signal(signal.SIGUSR1)
            assert process.read_line() == "got it"
        assert process.finish().returncode == 0


@pytest.mark.parametrize("room_kib", [0, 4, 8, 16, 32])
def test_disk_that_is_really_full(build, room_kib):
    Path("disk").mkdir()
    fill = f"mount -t tmpfs -o size=64k none disk; head -c {64 - room_kib}k /dev/zero > disk/filler"
    shell = f'{fill}; "$@"; status=$?; cp disk/{CAPTURE} .; exit $status'
    command = PEAKLINE, "run", "-o", f"disk/{CAPTURE}", build("ordeal.c", "ordeal")
    result = execute("unshare", "-Urm", "sh", "-c", shell, "sh", *command)
    told = assert_job_unharmed_and_gaps_told(result)
    assert room_kib > 4 or "No space left on device" in told


def test_no_proc(build):
    shell = 'mount -t tmpfs none /proc; exec "$@"'
    command = PEAKLINE, "run", "-o", CAPTURE, build("ordeal.c", "ordeal")
    result = execute("unshare", "-Urm", "sh", "-c", shell, "sh", *command)
    assert "/proc cannot be read" in assert_job_unharmed_and_gaps_told(result)


@pytest.mark.parametrize("kind", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
def test_recorder_runs_short_of_memory(build, kind):
    """Its limit is set as it starts, from far too little to nearly enough."""
    job = build("ordeal.c", "ordeal")
    for mib in [0, 1, 2, 4, 8, 12, 16, 20, 24, 28, 32, 40, 48, 64, 96, 128]:
        with Process([PEAKLINE, "run", "-o", CAPTURE, job]) as process:
            recorder = eventually(lambda: children(process.pid).get("peakline-record"))
            resource.prlimit(recorder, kind, (mib * MIB, mib * MIB))
            assert_job_unharmed_and_gaps_told(process.finish())


@pytest.mark.parametrize("seed", range(30))
def test_job_scribbles_on_unread_records(seed):
    job = script(f"""
        import ctypes, random
        line = next(line for line in open("/proc/self/maps") if "peakline-ring" in line)
        ring, draw = int(line.split("-")[0], 16), random.Random({seed})
        for turn in range(300):
            blocks = [bytearray(100_000) for _ in range(10)]
            head = ctypes.c_uint64.from_address(ring).value % (4 << 20)
            place = ring + max(head + draw.randrange(-400, 600), 0)
            ctypes.memmove(place, draw.randbytes(8), draw.randrange(1, 9))
        print("done")
    """)
    result = execute(*recorded(PYTHON, job))
    assert (result.returncode, result.stdout, result.stderr) == (0, OUTPUT, "")
    assert Report()["outcome"] == {"kind": "exited", "exit_code": 0}


def test_recording_a_block_with_a_stopped_recorder():
    job = script("""
        import peakline
        try:
            with peakline.record("job.peak"):
                print("recording", flush=True)
                input()
        except peakline.PeaklineError as error:
            print(error)
    """)
    with Process([PYTHON, job], env=WITH_PACKAGE) as process:
        process.read_line()
        recorder = only(
            int(path.parent.name)
            for path in Path("/proc").glob("[0-9]*/cmdline")
            if f"\0attend\0{process.pid}\0" in text_of(path)
        )
        os.kill(recorder, signal.SIGSTOP)
        try:
            result = process.finish("\n")
        finally:
            os.kill(recorder, signal.SIGCONT)
    assert result.returncode == 0
    assert "the recorder has not finished" in result.stdout


def text_of(path):
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace")
    return ""
