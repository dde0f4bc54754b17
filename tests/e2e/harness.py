"""Runs jobs under peakline and reads their reports.

PEAKLINE            the program (default: build/bin/peakline)
PEAKLINE_PYTHONS    interpreters for the tests of Python stacks, separated by colons
PEAKLINE_SANITIZED  set when the program was built with AddressSanitizer
PEAKLINE_SLOWDOWN   multiplies the time limits, for an emulated machine

A line that a test looks for ends in a comment such as `# @hold` or `// @hold`. A job that has to
be seen in some state waits for the end of its input, which the test closes once the growing
capture shows that state.
"""

import contextlib
import fcntl
import json
import os
import pty
import select
import signal
import struct
import subprocess
import sys
import termios
import textwrap
import time
from pathlib import Path

import pytest

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
SLOWDOWN = int(os.environ.get("PEAKLINE_SLOWDOWN", "1"))
TIMEOUT_S = 60 * SLOWDOWN
PATIENCE_S = 20 * SLOWDOWN  # For a state that is due within milliseconds.
CAPTURE = "job.peak"

PROGRAMS = Path(__file__).resolve().parent / "programs"
PEAKLINE = Path(os.environ.get("PEAKLINE", PROGRAMS.parents[2] / "build/bin/peakline")).resolve()
AGENT = PEAKLINE.parents[1] / "lib/libpeakline-agent.so"
CHECKOUT = PROGRAMS.parents[2]
WITH_PACKAGE = {"PYTHONPATH": str(PEAKLINE.parents[1] / "python")}
PYTHON = sys.executable
PYTHONS = os.environ.get("PEAKLINE_PYTHONS", PYTHON).split(":")

not_sanitized = pytest.mark.skipif(
    bool(os.environ.get("PEAKLINE_SANITIZED")),
    reason="AddressSanitizer must be loaded first, and needs unlimited address space",
)


def script(source, name="job.py"):
    Path(name).write_text(textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
    return name


def about(mib, within=1):
    return pytest.approx(mib * MIB, abs=within * MIB)


def about_job(mib):
    """That much, plus the up to 24 MiB that the interpreters themselves hold."""
    return about(mib + 11, within=13)


def eventually(look, describe=lambda: "the awaited state never came"):
    deadline = time.monotonic() + PATIENCE_S
    while not (seen := look()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)
    return seen


def recorded(*command, options=()):
    return [PEAKLINE, "run", "--quiet", "-o", CAPTURE, *options, "--", *command]


def children(pid):
    """Maps the name of each child to its pid."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            name, _, rest = path.read_text(errors="replace").partition("(")[2].rpartition(")")
            if int(rest.split()[1]) == pid:
                found[name] = int(path.parent.name)
    return found


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


class Process(subprocess.Popen):
    """A command in a session of its own, which is killed if the test leaves it running."""

    def __init__(self, command, env=None, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        super().__init__(
            [str(word) for word in command],
            env=os.environ | (env or {}),
            start_new_session=True,
            bufsize=0,
            **pipes | options,
        )

    def __exit__(self, *exception):
        if self.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        super().__exit__(*exception)

    def read_line(self, patience_s=PATIENCE_S):
        line = b""
        while not line.endswith(b"\n"):
            assert select.select([self.stdout], [], [], patience_s)[0], f"stalled after {line}"
            byte = self.stdout.read(1)
            assert byte, self.finish()
            line += byte
        return line.decode().rstrip("\n")

    def send_line(self):
        self.stdin.write(b"\n")

    def finish(self, text=""):
        """Ends the input and waits. Output that is not UTF-8 fails the test."""
        out, err = self.communicate(text.encode(), timeout=TIMEOUT_S)
        result = subprocess.CompletedProcess(self.args, self.returncode, out.decode(), err.decode())
        assert "Sanitizer" not in result.stderr
        assert "runtime error:" not in result.stderr
        return result


def execute(*command, text="", **options):
    with Process(command, **options) as process:
        return process.finish(text)


def peakline(*arguments, **options):
    return execute(PEAKLINE, *arguments, **options)


class Terminal:
    """A command whose controlling terminal is a new pty of 24 by 80."""

    def __init__(self, *command, env=None):
        self.fd, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self.shown = b""
        self.process = Process(
            command, env, stdin=inner, stdout=inner, stderr=inner, preexec_fn=self._take
        )
        os.close(inner)

    @staticmethod
    def _take():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for number in signal.SIGINT, signal.SIGTSTP:  # A background test run ignores these.
            signal.signal(number, signal.SIG_DFL)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.close(self.fd)
        self.process.__exit__(*exception)

    def _read(self):
        assert select.select([self.fd], [], [], PATIENCE_S)[0], self.shown
        with contextlib.suppress(OSError):  # EIO, once the other side is closed.
            self.shown += os.read(self.fd, 64 * KIB)
            return True
        return False

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, text):
        while text.encode() not in self.shown:
            assert self._read(), self.shown

    def finish(self):
        while self._read():
            pass
        self.process.wait(TIMEOUT_S)
        return self.shown.decode().replace("\r\n", "\n")

    def answer_and_interrupt(self):
        """Gives a name, awaits the greeting and presses Ctrl-C. Returns all that was shown."""
        self.expect("name? ")
        self.type("Ada\n")
        self.expect("hello Ada\r\n")
        self.type("\x03")
        return self.finish().replace("^C", "")


def tag_of(frame):
    """The tag on the frame's line, read from the source file and not from the report."""
    path = Path(frame.get("file", ""))
    if "line" not in frame or not path.is_file():
        return None
    line = path.read_text(errors="replace").split("\n")[frame["line"] - 1]
    return line.rpartition(" @")[2] if " @" in line else None


def tagged(sites, tag):
    return [site for site in sites if tag_of(site) == tag]


def cpu_s(row):
    return row["python_s"] + row["native_s"] + row["system_s"]


def only(items):
    items = list(items)
    assert len(items) == 1
    return items[0]


def text_report(*options, capture=CAPTURE):
    result = peakline("report", *options, capture)
    assert result.returncode == 0, result.stderr
    return result.stdout


def chunks(capture):
    """Yields the offset and the compressed body of each chunk in the bytes of a capture."""
    offset, header = 16, struct.Struct("<16xII16x")
    while offset < len(capture):
        room, stored = header.unpack_from(capture, offset)
        yield offset, capture[offset + header.size :][:stored]
        offset += header.size + room


def assert_balanced(sites, remainder, total):
    parts = [site["resident_bytes"] for site in sites] + list(remainder.values())
    assert all(0 <= part <= total for part in parts)
    assert sum(parts) == total


class Report(dict):
    """The JSON report of a capture. Making one checks that its books balance."""

    def __init__(self, *options, capture=CAPTURE):
        result = peakline("report", "--format", "json", *options, capture)
        assert result.returncode == 0, result.stderr
        super().__init__(json.loads(result.stdout))
        self.warnings = result.stderr
        self.damage = self["inputs"][0]["damage"]
        self.cpu = self["devices"].get("cpu", {})
        self.peak = self.cpu.get("peak_bytes", 0)
        self.sites = self.cpu.get("at_peak", [])
        self.titles = [finding["title"] for finding in self["findings"]]
        if self.cpu and "--top" not in options:
            assert_balanced(self.sites, self.cpu["remainder"], self.peak)
        if moment := self.cpu.get("at"):
            assert_balanced(moment["sites"], moment["remainder"], moment["bytes"])

    def __repr__(self):
        return f"<report with a peak of {self.peak} bytes>"

    def site(self, tag):
        return only(tagged(self.sites, tag))

    def resident(self, tag):
        return sum(site["resident_bytes"] for site in tagged(self.sites, tag))

    def allocated(self, tag):
        return sum(line["allocated_bytes"] for line in tagged(self["lines"], tag))

    def line(self, tag):
        return only(tagged(self["lines"], tag))

    def cpu_s(self, tag):
        return sum(cpu_s(line) for line in tagged(self["lines"], tag))

    def process(self, pid):
        return only(process for process in self["processes"] if process["pid"] == pid)

    @property
    def root(self):
        pids = {process["pid"] for process in self["processes"]}
        return only(process for process in self["processes"] if process["parent"] not in pids)


def await_report(condition):
    """Waits until the capture that is being written meets the condition."""
    eventually(lambda: Path(CAPTURE).exists() and Path(CAPTURE).stat().st_size)
    eventually(lambda: condition(Report()), text_report)


def holds(tag, mib):
    return lambda report: report.resident(tag) >= (mib - 1) * MIB


def profile(*command, until=None, status=0, options=(), **process_options):
    """Records the command. The report also has the job's `stdout` and `stderr`."""
    with Process(recorded(*command, options=options), **process_options) as process:
        if until:
            await_report(lambda report: process.poll() is not None or until(report))
        result = process.finish()
    assert result.returncode == status, result.stderr
    report = Report()
    assert report.damage == []
    report.stdout, report.stderr = result.stdout, result.stderr
    return report


def profile_script(source, **options):
    return profile(PYTHON, script(source), **options)


def assert_same_as_bare(*command, **options):
    bare, under = execute(*command, **options), execute(*recorded(*command), **options)
    assert (under.returncode, under.stdout, under.stderr) == (
        bare.returncode,
        bare.stdout,
        bare.stderr,
    )
    return under
