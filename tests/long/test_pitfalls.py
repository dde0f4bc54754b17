"""Ways in which profilers are known to fail, at sizes that are too slow for tests/e2e.

`make test-pitfalls` runs these and the tests there that have the same marker.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest
from gpu_harness import ROOT, TORCH_PYTHON, doubles, machine
from harness import (
    CAPTURE,
    MIB,
    PEAKLINE,
    PROGRAMS,
    PYTHON,
    PYTHONS,
    execute,
    only,
    profile,
    script,
)
from samples import kernel, memory, pick, span, step


@pytest.mark.pitfall("a slow fork")
def test_fork_of_2_gib_takes_as_long_as_bare():
    """On the thread's own clock, where each restart would show. There is one rate of sampling."""
    job = script("""
        import mmap, os, time
        pages = mmap.mmap(-1, 2 << 30, mmap.MAP_PRIVATE)
        pages.madvise(mmap.MADV_NOHUGEPAGE)
        for offset in range(0, len(pages), mmap.PAGESIZE): pages[offset] = 1
        times = []
        for _ in range(9):
            start = time.thread_time()
            if not os.fork(): os._exit(0)  # @fork
            times.append(time.thread_time() - start)
            os.wait()
        print(sorted(times)[4])
    """)
    bare_s, report = float(execute(PYTHON, job).stdout), profile(PYTHON, job)
    print(f"fork: {bare_s:.4f} s bare, {float(report.stdout):.4f} s recorded")
    assert report.cpu_s("fork") > 0
    assert float(report.stdout) < 1.5 * bare_s


@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.pitfall("an interpreter that is shutting down")
def test_100_exits_while_daemon_threads_allocate(python):
    job = PROGRAMS / "daemon_threads.py"
    for _ in range(100):
        report = profile(python, job)
        assert (report.stderr, report["outcome"]) == ("", {"kind": "exited", "exit_code": 0})


@pytest.mark.parametrize("version", ["3.13t", "3.14t"])
@pytest.mark.pitfall("a free-threaded build")
def test_four_free_threads_keep_their_own_lines(version):
    job = script("""
        import sys, threading
        def work(take, number):
            held = [None] * (number * 80_000)
            for turn in range(len(held)):
                if not turn % (number * 400): together.wait()
                held[turn] = take(large if not turn % 400 else small)
        large, small = 100 << 10, 256 - sys.getsizeof(b"")
        def one(size): return bytes(size)  # @1
        def two(size): return bytes(size)  # @2
        def three(size): return bytes(size)  # @3
        def four(size): return bytes(size)  # @4
        together = threading.Barrier(4)
        shares = (one, 1), (two, 2), (three, 3), (four, 4)
        threads = [threading.Thread(target=work, args=share) for share in shares]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        print(sys._is_gil_enabled())
    """)
    pythons = [path for path in PYTHONS if f"/{version}/" in path]
    if not pythons:
        pytest.skip("tools/install-pythons needs micromamba")
    report = profile(only(pythons), job)
    assert (report.stdout, report["notices"]) == ("False\n", [])
    for number in 1, 2, 3, 4:
        expected = number * 200 * (200 << 10)
        assert report.allocated(str(number)) == pytest.approx(expected, rel=0.1)


def run_gpu_check(name):
    env = machine() | {"PEAKLINE": str(PEAKLINE), "PYTHONPATH": ""}
    preload = ["--preload", doubles() / "runtime.so"]
    result = execute(TORCH_PYTHON, ROOT / "tests/gpu/run", *preload, name, env=env)
    assert result.stdout.endswith("1 passed; failed: none; skipped: none\n"), result.stdout


@pytest.mark.pitfall("expandable segments")
def test_expandable_segments_follow_the_reserved_figure():
    run_gpu_check("expandable")


@pytest.mark.pitfall("the driver's figure against PyTorch's")
def test_cached_gib_adds_up_to_the_drivers_figure():
    run_gpu_check("balance")


def measured_report(path):
    """The JSON report, and the most resident memory that making it took."""
    command = [PEAKLINE, "report", "--format", "json", "-o", "report.json", path]
    subprocess.run(["time", "-f", "%M", "-o", "kib", *command], check=True, timeout=600)
    resident_bytes = int(Path("kib").read_text()) << 10
    print(f"{path}: {os.path.getsize(path) / MIB:.2f} MiB, read in {resident_bytes / MIB:.1f} MiB")
    return json.loads(Path("report.json").read_text()), resident_bytes


OPERATORS_PER_STEP, STEP_US = 1000, 100_000


def write_trace(file, least_bytes):
    """Each step's times begin with its number. Returns how many steps there are."""
    start = 7_777_777 * STEP_US
    events = [step("ProfilerStep#7777777", start, STEP_US - 10_000)]
    for number in range(OPERATORS_PER_STEP):
        ts = start + 80 * number
        shapes = {"Input Dims": [[64, 512, 768], [768, 3072]], "Input type": ["float", "float"]}
        events += [
            span(f"aten::op{number % 10}", ts, 40, **shapes),
            kernel(f"void gemm<float, {number % 4}>(float const*, float*, int)", ts + 5, 30),
            memory(ts + 1, MIB, 65 * MIB, 0x1000),
            memory(ts + 50, -MIB, 64 * MIB, 0x1000),
        ]
    text = json.dumps(events)[1:-1].encode()
    count = least_bytes // len(text) + 1
    file.write(b'{"schemaVersion": 1, "traceEvents": [')
    for number in range(count):
        file.write(b"," * bool(number) + text.replace(b"7777777", b"%d" % (1_000_000 + number)))
    file.write(b"]}")
    return count


@pytest.mark.parametrize("writer", ["cat", "igzip -c -1"], ids=["plain", "gzip"])
@pytest.mark.pitfall("a trace of gigabytes")
def test_trace_of_3_gb(writer):
    try:
        with (
            open("trace", "wb") as file,
            subprocess.Popen(writer.split(), stdin=subprocess.PIPE, stdout=file) as process,
        ):
            steps = write_trace(process.stdin, 3 * 10**9)
        answer, resident_bytes = measured_report("trace")
    finally:
        Path("trace").unlink()
    each = steps * OPERATORS_PER_STEP
    assert pick(answer["inputs"], "events", "damage") == [(steps + 4 * each, [])]
    assert (len(answer["steps"]), answer["runs"][0]["steps_total_ms"]) == (steps, 90 * steps)
    assert pick(answer["operators"], "count", "total_ms") == [(each // 10, 4 * steps)] * 10
    assert pick(answer["gpu"]["kernels"], "count", "total_ms") == [(each // 4, 7.5 * steps)] * 4
    assert answer["gpu"]["busy_ms"] == 30 * steps
    assert answer["devices"]["cuda:0"]["peak_bytes"] == 65 * MIB
    assert resident_bytes < 3 * 10**9 / 3


@pytest.mark.parametrize("seconds", [10, 100])
@pytest.mark.pitfall("a capture that keeps growing")
def test_loop_of_10_and_of_100_seconds(seconds):
    """The limits are those of docs/limits.md."""
    lines = "".join(
        f"    kept[{n}] = [b'x' * size(300_000), str(size(9999))]\n" for n in range(200)
    )
    job = script(
        "import sys, time\nfrom random import randrange as size\nkept = {}\n"
        f"while time.process_time() < int(sys.argv[1]):\n{lines}"
    )
    with subprocess.Popen([PEAKLINE, "run", "-q", "-o", CAPTURE, PYTHON, job, str(seconds)]) as run:
        assert run.wait(20 * seconds) == 0
    answer, resident_bytes = measured_report(CAPTURE)
    assert answer["time"]["cpu_s"] >= seconds
    assert sum(line.get("allocated_bytes", 0) > MIB for line in answer["lines"]) >= 200
    assert os.path.getsize(CAPTURE) < 8 * MIB + 61e6 * answer["duration_s"] / 86400
    assert resident_bytes < 40 * MIB
