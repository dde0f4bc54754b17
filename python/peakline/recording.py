"""Records a stretch of the process that is running."""

import contextlib
import ctypes
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Iterator

from peakline.program import AGENT, PROGRAM, FilePath, PeaklineError, message_of

_FINISH_WAIT_S = 30
_in_use = threading.Lock()


def is_recorded() -> bool:
    """Whether `peakline run` or `record` has this process already."""
    return _in_use.locked() or hasattr(ctypes.CDLL(None), "peakline_agent_attach")


def _finish(starter: subprocess.Popen[bytes]) -> str:
    """Tells the recorder to stop, and returns its complaint, if any."""
    try:
        # Forked workers may hold the pipe open, so closing it would not do.
        return message_of(starter.communicate(b"\n", timeout=_FINISH_WAIT_S)[1])
    except subprocess.TimeoutExpired:
        return "the recorder has not finished; the capture holds what it has saved so far"


@contextlib.contextmanager
def _recorder(path: FilePath, name: str) -> Iterator[bytes]:
    """Yields the session of a new recorder, and waits for it to finish the capture."""
    pid, pipe = os.getpid(), subprocess.PIPE
    command: list[FilePath] = [PROGRAM, "attend", str(pid), path, name]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as starter:
        assert starter.stdout
        session = starter.stdout.readline().strip()
        starter.wait()  # It has left the work to a process that is no child of ours.
        try:
            if session:
                yield session
        finally:
            trouble = _finish(starter) if os.getpid() == pid else ""
    if trouble or not session:
        raise PeaklineError(trouble or "the recorder did not start")


@contextlib.contextmanager
def record(path: FilePath, *, name: str | None = None) -> Iterator[None]:
    """Writes a capture of the `with` block, as `peakline run` does of a whole job.

    `name` stands in the report where a job's command would.
    """
    if is_recorded():
        raise PeaklineError("this process is being recorded already")
    agent = ctypes.PyDLL(str(AGENT))  # It changes Python's allocator, so it needs the GIL.
    with _in_use:
        try:
            with _recorder(path, name or shlex.join(sys.argv[:1])) as session:
                if agent.peakline_agent_attach(session):
                    raise PeaklineError("the agent could not reach the recorder")
                yield
        finally:
            agent.peakline_agent_detach()  # Last: the recorder takes a lost ring for an exec.
