"""Memory is charged to the right Python line, on each interpreter and however it allocates."""

from pathlib import Path

import pytest
from harness import (
    MIB,
    PROGRAMS,
    PYTHON,
    PYTHONS,
    about,
    execute,
    holds,
    only,
    profile,
    profile_script,
    script,
    tag_of,
    text_report,
)

each_python = pytest.mark.parametrize("python", PYTHONS)

LARGE_AND_SMALL = """
    import sys
    def large():
        return b"x" * (64 << 20)  # @large
    def small(slots, size):
        for i in range(len(slots)):
            slots[i] = b"y" * size  # @small
    slots = [None] * 200_000
    small(slots, 256 - sys.getsizeof(b""))
    block = large()  # @call
    sys.stdin.read()
"""
SMALL_BYTES = 200_000 * 256


def assert_large_and_small(report, overhead=0):
    large, small = report.site("large"), report.site("small")
    assert (large["function"], large["count"]) == ("large", 1)
    assert large["bytes"] == about(64, within=0.001)
    assert [tag_of(frame) for frame in large["stack"] if tag_of(frame)] == ["large", "call"]
    # One sample in 64 KiB makes the standard deviation 3.6%.
    assert 0.8 * SMALL_BYTES < small["bytes"] < 1.2 * SMALL_BYTES * (1 + overhead)
    assert 0 < small["error_bytes"] < SMALL_BYTES / 2
    assert small["function"] == "small"


@each_python
def test_large_blocks_and_small_objects(python):
    report = profile(python, script(LARGE_AND_SMALL), until=holds("large", 64))
    assert_large_and_small(report)
    assert report.resident("small") == pytest.approx(SMALL_BYTES, rel=0.2)
    assert report["notices"] == []


@each_python
@pytest.mark.parametrize(
    "options",
    [["env", "PYTHONMALLOC=malloc"], ["env", "PYTHONMALLOC=debug"], ["-X", "dev"]],
    ids=["malloc", "debug", "dev"],
)
def test_other_object_allocators(python, options):
    free_threaded = execute(python, "-c", "import sys; print(sys.abiflags)").stdout.startswith("t")
    if free_threaded:  # These builds refuse "malloc".
        options = [option.replace("=malloc", "=mimalloc") for option in options]
    command = [*options, python] if options[0] == "env" else [python, *options]
    report = profile(*command, script(LARGE_AND_SMALL), until=holds("large", 64))
    assert_large_and_small(report, overhead=32 / 256)


@each_python
def test_tracemalloc_works_beside_it(python):
    job = script("""
        import sys, tracemalloc
        tracemalloc.start()
        traced = b"x" * (32 << 20)  # @traced
        words = [str(i) for i in range(20_000)]
        del words
        print(tracemalloc.get_traced_memory()[0] >> 20)
        tracemalloc.stop()
        slots, size = [None] * 200_000, 256 - sys.getsizeof(b"")
        for i in range(len(slots)):
            slots[i] = b"y" * size  # @small
    """)
    report = profile(python, job)
    assert report.stdout == "32\n"
    assert report.allocated("traced") == about(32)
    assert report.allocated("small") == pytest.approx(SMALL_BYTES, rel=0.2)


@each_python
def test_freed_small_objects_are_not_held(python):
    job = script("""
        def churn(size):
            for _ in range(400_000):
                b"y" * size  # @churn
        churn(200)
        block = b"x" * (64 << 20)  # @large
    """)
    report = profile(python, job)
    assert report.allocated("churn") > 60 * MIB
    assert report.resident("churn") == about(0)


@each_python
def test_threads_generators_and_coroutines(python):
    job = script("""
        import asyncio, threading
        held = []
        def first():
            held.append(b"x" * (10 << 20))  # @first
        def second():
            held.append(b"x" * (20 << 20))  # @second
        def produce():
            yield
            yield b"x" * (30 << 20)  # @generator
        async def task():
            await asyncio.sleep(0)
            held.append(b"x" * (40 << 20))  # @task
        threads = [threading.Thread(target=work) for work in (first, second, first, second)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        held.extend(produce())  # @consumer
        asyncio.run(task())
    """)
    report = profile(python, job)
    expected = {"first": 20, "second": 40, "generator": 30, "task": 40}
    assert {tag: round(report.site(tag)["bytes"] / MIB) for tag in expected} == expected
    assert tag_of(report.site("generator")["stack"][-1]) == "consumer"


@each_python
def test_python_and_native_frames_interleave(python, build):
    build("callback.c", "libcallback.so")
    job = script("""
        import ctypes
        library = ctypes.CDLL("./libcallback.so")
        def callback():
            library.inner(64 << 20)  # @callback
            return 0
        def main():
            library.outer(ctypes.CFUNCTYPE(ctypes.c_int)(callback))  # @main
        main()  # @module
    """)
    site = profile(python, job).sites[0]
    assert site["bytes"] == about(64)
    tags = [tag_of(frame) for frame in site["stack"] if tag_of(frame)]
    assert tags == ["inner", "callback", "outer", "main", "module"]


@each_python
def test_deep_stack_loses_only_its_middle(python):
    job = script("""
        import sys
        sys.setrecursionlimit(10_000)
        def descend(depth):
            if not depth:
                return b"x" * (64 << 20)  # @bottom
            return descend(depth - 1)
        block = descend(5000)  # @top
    """)
    stack = profile(python, job).site("bottom")["stack"]
    assert len(stack) < 1000
    assert [frame.get("function") for frame in stack].count("[frames left out]") == 1
    assert tag_of(stack[-1]) == "top"


@each_python
def test_code_objects_that_reuse_an_address(python):
    job = script("""
        held = []
        for number in range(1, 21):
            exec(compile(f"held.append(b'x' * ({number} << 20))", f"/cells/cell{number}", "exec"))
    """)
    lines = profile(python, job)["lines"]
    sizes = {Path(line.get("file", "")).name: line["allocated_bytes"] // MIB for line in lines}
    assert [sizes.get(f"cell{number}") for number in range(1, 21)] == list(range(1, 21))


@each_python
@pytest.mark.pitfall("an interpreter that is shutting down")
def test_exit_while_daemon_threads_allocate(python):
    job = PROGRAMS / "daemon_threads.py"
    for _ in range(10):
        assert profile(python, job).stderr == ""


@each_python
def test_names_outside_ascii(python):
    job = script(
        'def größe_数():\n    return b"x" * (64 << 20)  # ✓\nx = größe_数()', "données🙂.py"
    )
    site = profile(python, job).sites[0]
    assert (Path(site["file"]).name, site["line"], site["function"]) == (job, 2, "größe_数")
    assert site["source"].endswith("# ✓")


@pytest.mark.pitfall("source that is not UTF-8, or is gone")
def test_latin_1_source():
    Path("job.py").write_bytes(b'# coding: latin-1\ncaf\xe9 = b"x" * (64 << 20)\n')
    site = profile(PYTHON, "job.py").sites[0]
    assert (site["line"], site["bytes"]) == (2, about(64))
    assert site["source"] in {f'caf{letter} = b"x" * (64 << 20)' for letter in "é\ufffd"}
    assert "job.py:2" in text_report()


@pytest.mark.pitfall("source that is not UTF-8, or is gone")
def test_source_is_kept_after_the_file_is_gone():
    profile_script('block = b"x" * (64 << 20)')
    Path("job.py").unlink()
    assert 'block = b"x" * (64 << 20)' in text_report()


def test_library_allocations_are_charged_to_the_users_line():
    report = profile_script("""
        import numpy
        array = numpy.ones(8 << 20)  # @array
    """)
    site = report.site("array")
    assert (site["bytes"], site["resident_bytes"]) == (about(64), about(64))
    assert "ones" in [frame.get("function") for frame in site["stack"]]


@pytest.mark.pitfall("greenlets")
def test_greenlets_are_charged_their_own_bytes():
    report = profile_script("""
        from greenlet import greenlet
        held = []
        def ping():
            for _ in range(50):
                held.append(b"x" * (1 << 20))  # @ping
                for _ in range(2000): second.switch()
        def pong():
            while True:
                held.append(b"x" * (2 << 20))  # @pong
                for _ in range(2000): first.switch()
        first, second = greenlet(ping), greenlet(pong)
        first.switch()
    """)
    assert (report.allocated("ping"), report.allocated("pong")) == (about(50), about(100))
    assert "pong" not in [frame.get("function") for frame in report.site("ping")["stack"]]


@pytest.mark.pitfall("an unknown CPython")
def test_unknown_version_gets_one_notice_and_native_frames(build):
    program = build(
        "hold.c", "hold", "-Wl,--no-as-needed", build("future_python.c", "libfuture.so")
    )
    report = profile("sh", "-c", f"{program}; {program}")
    assert report.stdout == "held\nheld\n"
    assert "Python 3.99.0" in only(report["notices"])
    assert report.allocated("hold") == 128 * MIB
    stack = report.site("hold")["stack"]
    assert [(frame["function"], tag_of(frame)) for frame in stack if "line" in frame][:1] == [
        ("main", "hold")
    ]
    assert all(
        frame.get("file", ".c").endswith((".c", ".h", ".S")) for frame in stack if "line" in frame
    )
