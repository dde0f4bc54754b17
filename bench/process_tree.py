"""Runs a command and accounts for every process that it starts, orphans included."""

import ctypes
import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


@dataclass(frozen=True)
class Run:
    cpu_s: float  # User and system time of the whole tree.
    wall_s: float  # Until the command itself ended.
    failure: str  # Empty if it succeeded.
    status: int = 0
    peak_bytes: int = 0  # Of the largest process; only from `run_weighed`.


def adopt_orphans() -> None:
    """Without this, a recorder that outlives its parent would not be counted."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):  # The process may end at any point.
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                children += map(
                    int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split()
                )
    return [found for child in children for found in (child, *descendants(child))]


def kill_descendants() -> None:
    while pids := descendants(os.getpid()):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def run(command: list[str], log: Path, timeout_s: float) -> Run:
    """Only one at a time: this waits for every child of the benchmark."""
    watchdog = threading.Timer(timeout_s, kill_descendants)
    watchdog.daemon = True
    watchdog.start()
    with log.open("wb") as output:
        start = time.perf_counter()
        job = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    cpu_s = wall_s = 0.0
    with suppress(ChildProcessError):
        while True:
            pid, status, usage = os.wait4(-1, 0)
            cpu_s += usage.ru_utime + usage.ru_stime
            if pid == job.pid:
                wall_s = time.perf_counter() - start
                job.returncode = os.waitstatus_to_exitcode(status)
    watchdog.cancel()
    watchdog.join()
    failure = f"crashed (status {job.returncode})" if job.returncode else ""
    if time.perf_counter() - start >= timeout_s:
        failure = f"timed out ({timeout_s:g} s)"
    return Run(cpu_s, wall_s, failure, job.returncode)


def run_weighed(command: list[str], log: Path, timeout_s: float) -> Run:
    # A child of this script would inherit the script's own peak; a child of GNU time does not.
    peak_file = log.with_name("peak-kib")
    result = run(["time", "--quiet", "-f", "%M", "-o", str(peak_file), *command], log, timeout_s)
    return replace(result, peak_bytes=int(peak_file.read_text() or 0) * 1024)
