"""Why a process ended: the Python exception that it died of, or a scheduler's signals."""

import os
import signal

import pytest
from harness import (
    PEAKLINE,
    PYTHON,
    PYTHONS,
    Process,
    Report,
    about,
    assert_same_as_bare,
    await_report,
    only,
    profile,
    recorded,
    script,
    tag_of,
    tagged,
    text_report,
)
from samples import output, report

each_python = pytest.mark.parametrize("python", PYTHONS)


@each_python
def test_the_type_the_line_and_what_was_held_then(python):
    job = script("""
        import json
        def load():
            kept = b"x" * (64 << 20)  # @kept
            json.loads("{")  # @raised
        load()
        """)
    answer = profile(python, job, status=1)
    assert (answer["exception"]["type"], tag_of(answer["exception"])) == (
        "JSONDecodeError",
        "raised",
    )
    assert only(tagged(answer.root["at_end"], "kept"))["resident_bytes"] == about(64)
    assert "It raised JSONDecodeError at job.py:4." in text_report()
    assert_same_as_bare(python, job)


ENDINGS = {
    "raise MemoryError": "MemoryError",
    "def f(): f()\nf()": "RecursionError",
    "(": "SyntaxError",
    "import atexit\natexit.register(lambda: b'x' * (64 << 20))\n[][0]": "IndexError",
    "try: 1 / 0\nexcept Exception: sys.exit(3)": "ZeroDivisionError",
    "old = sys.excepthook\nsys.excepthook = lambda *a: old(*a)\n{}[0]": "KeyError",
    "try: 1 / 0\nexcept Exception: raise SystemExit('no')": "ZeroDivisionError",
    "try:\n for i in range(99): 1 / (50 - i)\nexcept Exception: sys.exit(1)": "ZeroDivisionError",
    "try:\n try: 1 / 0\n finally: sys.exit(2)\nexcept SystemExit: pass\nsys.exit(1)": None,
    "try: 1 / 0\nexcept Exception: sys.exit(0)": None,
    "try: 1 / 0\nexcept Exception: sys.excepthook(*sys.exc_info())\nsys.exit(1)": None,
    "import threading\nthreading.Thread(target=lambda: 1 / 0).start()\nsys.exit(1)": None,
    "sys.last_value = 3\nsys.excepthook(1, 3, 'odd')\nsys.excepthook()": "TypeError",
}


@each_python
@pytest.mark.parametrize("ending", ENDINGS)
def test_only_an_exception_that_ends_the_process_counts(python, ending):
    assert_same_as_bare(python, script("import sys\n" + ending))
    assert Report().get("exception", {}).get("type") == ENDINGS[ending]


def test_a_process_that_went_on_shows_what_it_held_when_it_was_killed():
    job = script("""
        import contextlib, os, sys, time
        with contextlib.suppress(SystemExit):
            try: 1 / 0
            except Exception: sys.exit(2)
        kept = b"x" * (64 << 20)  # @kept
        time.sleep(0.2)
        os.kill(os.getpid(), 9)
        """)
    answer = profile(PYTHON, job, status=-signal.SIGKILL)
    assert "exception" not in answer.root
    assert only(tagged(answer.root["at_end"], "kept"))["resident_bytes"] == about(64)


RANK = """
    import atexit, sys
    atexit.register(lambda: (print(flush=True), sys.stdin.read()))
    class OutOfMemoryError(RuntimeError): pass
    raise (OutOfMemoryError if sys.argv[1] == "1" else ConnectionError)
    """


def test_the_rank_that_raised_first_failed_first_though_it_ended_last():
    script(RANK)

    def start(rank):
        command = [PEAKLINE, "run", "-q", "-o", "job/%r.peak", "--", PYTHON, "job.py", rank]
        return Process(command, {"RANK": rank, "WORLD_SIZE": "2"})

    with start("1") as first:
        first.read_line()
        with start("0") as second:
            second.finish()
        first.finish()
    death = only(report("job")["jobs"])["first_death"]
    assert (death["rank"], death["exception"]["type"]) == (1, "OutOfMemoryError")
    assert "It raised OutOfMemoryError at job.py:4." in death["why"]
    assert "Held by process" in output("report", "job")


def test_a_sigkill_after_a_sigterm_says_so():
    job = script("""
        import os, signal, time
        signal.signal(signal.SIGTERM, lambda *_: print(flush=True))
        print(os.getpid(), flush=True)
        time.sleep(60)
        """)
    with Process(recorded(PYTHON, job)) as process:
        pid = int(process.read_line())
        process.send_signal(signal.SIGTERM)
        process.read_line()
        await_report(lambda answer: "sigterm_at_s" in answer)
        os.kill(pid, signal.SIGKILL)
        process.wait()
    assert "killed by SIGKILL" in text_report()
    assert "The job had been sent SIGTERM." in text_report()
