"""The Python package: marks, steps, profilers, reports as objects, and recording a block."""

import json
import textwrap
from pathlib import Path

import pytest
from gpu_harness import check_books, client_script, held, machine, profile_client
from harness import (
    MIB,
    PYTHON,
    PYTHONS,
    WITH_PACKAGE,
    Report,
    about,
    await_report,
    execute,
    not_sanitized,
    only,
    profile,
    script,
    tag_of,
    text_report,
)

pytestmark = not_sanitized
STABLE_PYTHONS = [python for python in PYTHONS if not Path(python).parents[1].name.endswith("t")]


def run(source, python=PYTHON):
    result = execute(
        python, script("import peakline\n" + textwrap.dedent(source)), env=WITH_PACKAGE
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_marks_and_steps_feed_the_analyses():
    job = script("""
        import time, peakline
        peakline.mark("load")
        data = b"x" * (80 << 20)
        peakline.mark("train <b>")
        kept = []
        for number in range(40):
            with peakline.step("batch", phase="train", size=16):
                kept.append(b"y" * (4 << 20))  # @kept
                time.sleep(0.05)
    """)
    report = profile(PYTHON, job, env=WITH_PACKAGE)
    jump = only(report["jumps"])
    assert (jump["from"], jump["to"], jump["growth_bytes"]) == ("load", "train <b>", about(80))
    assert report["spikes"][0]["checkpoint"] == "load"
    steps = report["steps"]
    assert {(step["phase"], step["size"], step["pid"]) for step in steps} == {
        ("train", 16, report.root["pid"])
    }
    assert min(step["duration_ms"] for step in steps) >= 50
    assert steps[-1]["peak_bytes"] - steps[0]["peak_bytes"] == about(39 * 4, within=2)
    assert "Memory accumulates over batch" in report.titles
    assert "what each step leaves behind" in report["findings"][0]["advice"]
    leak = only(report["leaks"])
    assert (tag_of(leak), leak["bytes_per_step"]) == ("kept", about(4))


def test_a_leak_is_given_per_mark_when_the_job_slows_down():
    job = script("""
        import time, peakline
        kept = []
        for number in range(60):
            peakline.mark("batch")
            kept.append(b"y" * (1 << 20))
            time.sleep(0.005 if number < 30 else 0.05)
    """)
    leak = only(profile(PYTHON, job, env=WITH_PACKAGE)["leaks"])
    assert (leak["step"], leak["bytes_per_step"]) == ("batch", pytest.approx(MIB, rel=0.2))


def test_marks_see_memory_come_and_go():
    job = script("""
        import time, peakline
        def mark():
            time.sleep(0.001)
            peakline.mark("here")
        for size in 30 << 20, 10_000:
            mark()
            blocks = [b"x" * size for _ in range((30 << 20) // size)]
            mark(), mark()
            del blocks
            mark()
    """)
    report = profile(PYTHON, job, env=WITH_PACKAGE | {"MALLOC_TRIM_THRESHOLD_": "131072"})
    levels = [checkpoint["bytes"]["cpu"] for checkpoint in report["checkpoints"]]
    assert [level - levels[0] for level in levels] == [
        about(n, within=2) for n in (0, 30, 30, 0) * 2
    ]


def with_gpu():
    settings = machine()
    return settings | {"PYTHONPATH": f"{settings['PYTHONPATH']}:{WITH_PACKAGE['PYTHONPATH']}"}


def test_marks_have_the_vram_and_a_gpu_pool_counts_once():
    job = """
        import peakline
        use()
        take(500)
        peakline.global_profiler().track(200 * MIB, "kv", "cuda:0")
        peakline.mark("loaded")
        with peakline.step("decode"):
            free(take(100))
    """
    report = profile_client(job, env=with_gpu())
    assert only(report["checkpoints"])["bytes"]["cuda:0"] == 500 * MIB
    assert only(report["steps"])["peak_bytes"] == report.gpu["peak_bytes"] == 600 * MIB
    assert only(report["by_tag"])["at_peak_bytes"] == 200 * MIB


def test_each_recording_has_its_own_gpu_blocks():
    job = client_script("""
        import peakline
        use()
        for mib in 100, 200:
            with peakline.record(f"{mib}.peak"):
                take(mib)  # @block
            take(1)
    """)
    assert execute(PYTHON, job, env=with_gpu()).returncode == 0
    for mib in 100, 200:
        report = check_books(Report("--exclude", "cuda_client.py", capture=f"{mib}.peak"))
        assert held(report.gpu["at_peak"]) == {"block": mib}


def test_a_job_with_very_many_steps_gives_a_small_capture():
    job = script("""
        import time, peakline
        for number in range(100_000):
            with peakline.step("decode", size=2):
                if number % 10_000 == 0:
                    time.sleep(0.05)  # Time to drain the ring on a busy machine.
        peakline.mark("end")
    """)
    report = profile(PYTHON, job, env=WITH_PACKAGE)
    assert only(report["runs"][0]["phases"])["count"] + report["dropped_records"] >= 100_000
    assert len(report["steps"]) <= 20_000
    assert only(report["checkpoints"])["name"] == "end"
    assert any("a sample" in notice for notice in report["notices"])
    assert Path("job.peak").stat().st_size < 10 * MIB


def test_a_capture_has_patterns():
    job = script("for _ in range(3000): bytearray(300_000 - 1)\nbytearray(20 << 20)")
    patterns = profile(PYTHON, job)["patterns"]
    assert patterns["buckets"][3]["count"] == pytest.approx(3000, rel=0.3)
    assert patterns["buckets"][5] == {"up_to_bytes": 100 * MIB, "count": 1}
    assert "Sizes of allocations" in text_report()


@pytest.mark.parametrize("python", STABLE_PYTHONS)
def test_a_profiler_answers_and_exports(python):
    run(
        """
        from peakline.tracker import Usage
        profiler = peakline.Profiler(peakline.Options(stacks=True, leak_age_s=0))
        def load():
            return profiler.track(300, "weights", "cuda:0")  # @weights
        load()
        with profiler.step("decode", size=4):
            profiler.release(profiler.track(500, "activations", "cuda:0"))
        profiler.mark("end")
        profiler.take_snapshot()
        profiler.track(200, "kv")
        assert profiler.totals()[:2] == (500, 800)
        usage = profiler.usage()
        assert usage.by_tag["activations"] == Usage(0, 0, 500, 500)
        assert usage.by_device["cpu"].at_peak_bytes == 0
        assert [one.totals.current_bytes for one in profiler.snapshots()] == [300]
        assert [point.bytes for point in profiler.timeline()] == [0, 300, 800, 300, 500]
        assert profiler.patterns().median_bytes == 300
        oldest = profiler.old_blocks()[0]
        assert [frame.function for frame in oldest.stack] == ["load", "<module>"]
        profiler.export_json("job.json")
        profiler.export_capture("job.peak")
        profiler.clear()
        assert profiler.usage().by_tag == {}
        """,
        python,
    )
    report, exported = Report(), json.loads(Path("job.json").read_text())
    for key in "by_tag", "by_device", "patterns", "checkpoints", "spikes":
        assert exported[key] == report[key]
    assert exported["devices"]["cuda:0"]["at_peak"] == report["devices"]["cuda:0"]["at_peak"]
    assert tag_of(report["devices"]["cuda:0"]["at_peak"][1]) == "weights"
    assert tag_of(report["old_blocks"][0]["stack"][0]) == "weights"
    assert only(report["checkpoints"])["bytes"]["cuda:0"] == 300
    assert only(report["steps"])["peak_bytes"] == 800


def test_bad_input_raises_with_a_message():
    printed = run("""
        profiler = peakline.global_profiler()
        block = profiler.track(1, "a")
        profiler.release(block)
        for attempt in (
            lambda: profiler.release(block),
            lambda: profiler.track(1, None),
            lambda: profiler.track(-1, "a"),
            lambda: peakline.Profiler(peakline.Options(sampling_rate=2)),
            lambda: profiler.export_json("missing/out.json"),
            lambda: peakline.step("x", phase="lunch"),
            lambda: peakline.load("missing.peak"),
            lambda: peakline.record("missing/out.peak").__enter__(),
        ):
            try:
                attempt()
            except Exception as error:
                print(type(error).__name__, str(error).replace(str(block), "ID"))
        assert profiler.totals()[5:7] == (1, 1)
    """)
    assert printed.splitlines() == [
        (
            "ValueError no live block has the id ID: it was released already, or is not from this "
            "profiler"
        ),
        "ValueError the tag is missing",
        "ValueError -1 is negative",
        "ValueError the sampling rate must be from 0 to 1, not 2",
        "OSError missing/out.json: No such file or directory",
        "ValueError a phase is prefill, decode, mixed or train, not 'lunch'",
        "PeaklineError missing.peak: No such file or directory",
        "PeaklineError missing/out.peak: No such file or directory",
    ]


def test_load_gives_objects_and_tables():
    run("""
        with peakline.record("job.peak"):
            peakline.mark("before")
            block = b"x" * (50 << 20)
            peakline.mark("after")
        report = peakline.load("job.peak")
        site = report.devices["cpu"].at_peak[0]
        assert (site.line, site.stack[-1].function) == (5, "<module>")
        assert (report.jumps[0].from_, report.steps, report.outcome.signal) == ("before", [], None)
        assert list(report.checkpoints.to_pandas()) == ["name", "at_s", "bytes.cpu"]
        tables = report.to_pandas()
        assert tables["timeline"]["bytes"].max() == report.devices["cpu"].peak_bytes
        assert tables["at_peak"]["resident_bytes"][0] == site.resident_bytes
    """)


@pytest.mark.parametrize("python", STABLE_PYTHONS)
def test_each_recording_of_a_busy_process_has_only_its_own(python):
    run(
        """
        import ctypes, os, subprocess, sys, threading, time, warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # For forking beside a thread.
        def allocator():
            pointers = (ctypes.c_void_p * 5)()
            ctypes.pythonapi.PyMem_GetAllocator(2, pointers)
            return list(pointers)
        def state():
            return allocator(), sorted(os.listdir("/proc/self/fd")), dict(os.environ)
        def churn():
            while True:
                bytearray(100_000)
                time.sleep(0.0005)
        def hold(mib):
            return b"x" * (mib << 20)  # @hold
        child = [sys.executable, "-c", "b = b'x' * (40 << 20); print(flush=True); input()"]
        bystander = subprocess.Popen(child, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        bystander.stdout.readline()
        threading.Thread(target=churn, daemon=True).start()
        before, kept = state(), [hold(60)]
        while time.process_time() < 0.3:
            pass
        for turn in range(1, 4):
            with peakline.record(f"{turn}.peak"):
                peakline.mark(f"turn {turn}")
                kept.append(hold(10 * turn))
                if turn == 3:
                    subprocess.run(child, input=b"\\n", capture_output=True, check=True)
                    time.sleep(0.2)
            peakline.mark("unrecorded")
            assert state() == before
            assert "peakline-ring" not in open("/proc/self/maps").read()
            if not os.fork():
                os._exit(len(hold(1)) != 1 << 20)
            assert os.wait()[1] == 0
        assert b"peakline" not in subprocess.check_output(["printenv", "-0"], env={"A": "b"})
        bystander.communicate(b"\\n")
        """,
        python,
    )
    for turn, before_mib in (1, 60), (2, 70), (3, 90):
        report = Report(capture=f"{turn}.peak")
        assert report.resident("hold") == about(10 * turn)
        assert report.cpu["remainder"]["held_before"] == about(before_mib + 8, within=10)
        assert only(report["checkpoints"])["name"] == f"turn {turn}"
        assert [process["followed"] for process in report["processes"]] == [True] * (1 + turn // 3)
        assert (report.damage, report["notices"], report.titles) == ([], [], [])
        if turn < 3:
            assert sum(line.get("native_s", 0) for line in report["lines"]) < 0.25


def test_a_recording_outlives_a_kill_of_its_process():
    job = script("""
        import os, time, peakline
        with peakline.record("job.peak"):
            block = b"x" * (30 << 20)  # @block
            peakline.mark("last")
            os.kill(os.getpid(), 9)
    """)
    assert execute(PYTHON, job, env=WITH_PACKAGE).returncode == -9
    await_report(lambda report: not report.damage)
    assert Report().resident("block") == about(30)


def test_the_marker_fails_a_test_over_its_budget_and_names_the_line():
    tests = """
        import mmap, pytest
        held = b"x" * (80 << 20)

        @pytest.mark.peakline(max_peak="40MiB")
        def test_over():
            passing = b"x" * (64 << 20)

        @pytest.mark.peakline("40MiB")
        def test_within():
            passing = b"x" * (16 << 20)

        @pytest.mark.peakline("40MiB")
        def test_untouched():
            global held
            held = held, mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE), bytes(1 << 30)

        @pytest.mark.peakline(max_peak=40 << 20)
        def test_own_failure():
            assert 1 == 2

        @pytest.mark.peakline(max_peak="40")
        def test_no_unit():
            pass
    """
    options = "-p", "peakline.pytest_plugin", "--strict-markers", "-rA"
    result = execute(PYTHON, "-m", "pytest", *options, script(tests, "test_x.py"), env=WITH_PACKAGE)
    assert "3 failed, 2 passed" in result.stdout
    assert "PASSED test_x.py::test_within" in result.stdout
    assert "over its budget of 40.0 MiB." in result.stdout
    assert 'test_x.py:6  passing = b"x" * (64 << 20)' in result.stdout
    assert "assert 1 == 2" in result.stdout
    assert "takes one size with its unit" in result.stdout


@pytest.mark.parametrize("allocator", ["", "libtcmalloc_minimal.so.4"])
def test_a_budget_counts_memory_that_the_allocator_held_already(allocator):
    tests = """
        import pytest
        pytestmark = pytest.mark.peakline("40MiB")

        @pytest.fixture(params=[200, 100_000])
        def size(request):
            blocks = [b"x" * request.param for _ in range((80 << 20) // request.param)]
            pins = blocks[::-len(blocks) // 400]
            del blocks
            yield request.param

        def test_over(size):
            blocks = [b"x" * size for _ in range((50 << 20) // size)]

        def test_over_after_a_higher_level(size):
            len(b"x" * (36 << 20))
            blocks = [b"x" * size for _ in range((50 << 20) // size)]

        def test_within(size):
            blocks = [b"x" * size for _ in range((16 << 20) // size)]
    """
    options = "-p", "peakline.pytest_plugin", "-rA"
    settings = WITH_PACKAGE | {"LD_PRELOAD": allocator}
    result = execute(PYTHON, "-m", "pytest", *options, script(tests, "test_x.py"), env=settings)
    assert "4 failed, 2 passed" in result.stdout
    assert result.stdout.count("PASSED test_x.py::test_within") == 2
    assert all(f"  test_x.py:{line}  " in result.stdout for line in (12, 16))


def test_the_command_in_python_hands_on_no_trace_of_python():
    show = "sh", "-c", "grep SigIgn /proc/self/status; echo $LC_CTYPE; exit 7"
    plain = WITH_PACKAGE | {"LC_ALL": "", "LC_CTYPE": "", "LANG": "C"}
    through = execute(PYTHON, "-m", "peakline", "run", "-qo", "job.peak", *show, env=plain)
    assert (through.returncode, through.stdout) == (7, execute(*show, env=plain).stdout)
