"""Sampling time leaves the job undisturbed, wherever a sample lands."""

import subprocess

import pytest
from harness import PROGRAMS, PYTHON, PYTHONS, TIMEOUT_S, cpu_s, only, profile, script, tagged


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    path = tmp_path_factory.mktemp("built") / "undisturbed"
    command = ["c++", "-O1", "-g", "-pthread", PROGRAMS / "undisturbed.cpp", "-o", path]
    subprocess.run(command, check=True, timeout=TIMEOUT_S)
    return path


def assert_sampled_and_done(report):
    assert (report.stdout, report.stderr) == ("done\n", "")
    assert any(cpu_s(line) and "line" in line for line in report["lines"])


@pytest.mark.parametrize(
    "case",
    [
        "long_read",
        "slow_fork",
        "credentials",
        "small_signal_stack",
        "small_thread_stack",
        "lost_mutex",
    ],
)
def test_native_code_is_undisturbed(undisturbed, case):
    assert_sampled_and_done(profile(undisturbed, case))


@pytest.mark.pitfall("interrupted waits")
def test_waits_last_their_full_time(undisturbed):
    assert_sampled_and_done(profile(undisturbed, "waits"))


@pytest.mark.pitfall("a sample during a throw")
def test_every_exception_reaches_its_handler(undisturbed):
    assert_sampled_and_done(profile(undisturbed, "exceptions"))


@pytest.mark.pitfall("a sample under the loader's lock")
def test_samples_while_the_loader_is_locked(undisturbed, build):
    build("plugin.c", "libplugin.so", "-DFUNCTION=allocate")
    report = profile("sh", "-ec", f"for run in $(seq 20); do {undisturbed} loader; done")
    assert report.stdout == "done\n" * 20


def test_job_that_takes_every_signal_is_still_sampled(undisturbed):
    report = profile(undisturbed, "signals")
    assert report.stdout == "done\n"
    assert report.cpu_s("blocked") == pytest.approx(0.2, abs=0.04)


def test_sampling_survives_a_thread_that_the_c_library_starts(undisturbed):
    assert profile(undisturbed, "library_thread").cpu_s("after_aio") == pytest.approx(0.2, abs=0.04)


def test_sandbox_that_allows_recording_is_recorded(undisturbed):
    report = profile(undisturbed, "mild_sandbox")
    assert (report["notices"], report.cpu_s("sandboxed")) == ([], pytest.approx(0.2, abs=0.04))


@pytest.mark.parametrize("case", ["harsh_sandbox", "strict_sandbox"])
def test_sandbox_that_forbids_recording_ends_it(undisturbed, case):
    report = profile(undisturbed, case)
    assert report.stdout == "done\n"
    assert "forbade itself system calls" in report["notices"][0]


def test_waits_for_locks(undisturbed):
    report = profile(undisturbed, "locks")
    assert min(report.line(tag)["wait_s"] for tag in ["mutex", "reader"]) > 0.1


def test_wait_of_a_cancelled_thread_ends_with_it(undisturbed):
    report = profile(undisturbed, "cancellation")
    assert report.stdout == "done\n"
    assert 0 < report.line("cancelled")["wait_s"] < report["duration_s"] - 0.9


@pytest.mark.parametrize("python", PYTHONS)
def test_samples_among_frames_that_come_and_go(python):
    job = script("""
        import threading, time
        def descend(depth):  # Deep enough to map and unmap chunks of the frame stack.
            return depth and descend(depth - 1)
        def numbers():
            yield from range(3)
        def churn():
            while time.thread_time() < 0.4:
                descend(400), sum(numbers())  # @churn
                eval(compile("(lambda: [lambda: n for n in range(2)])()", "made.py", "eval"))
        threads = [threading.Thread(target=churn) for _ in range(2)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """)
    report = profile(python, job)
    assert report["time"]["cpu_s"] >= 0.8
    names = {row["function"] for row in report["functions"] if row.get("file", "").endswith(job)}
    assert (
        {"descend", "churn"} <= names <= {"descend", "churn", "numbers", "<module>", "<listcomp>"}
    )


def test_greenlets_are_charged_their_own_time():
    job = script("""
        import time, greenlet
        def heavy():
            while time.thread_time() < 1:
                for _ in range(4000): pass  # @heavy
                two.switch()
        def light():
            while True:
                for _ in range(1000): pass  # @light
                for _ in range(20): three.switch()
                one.switch()
        def idle():
            while True: two.switch()
        one, two, three = map(greenlet.greenlet, [heavy, light, idle])
        one.switch()
    """)
    report = profile(PYTHON, job)
    assert report.cpu_s("heavy") > 1.5 * report.cpu_s("light") > 0


def test_old_kernel_gets_a_notice_and_the_total():
    job = script("""
        import time
        while time.thread_time() < 0.2: pass  # @burn
        time.sleep(0.1)  # @sleep
    """)
    report = profile("setarch", "--uname-2.6", PYTHON, job)
    assert "needs Linux 5.9" in only(report["notices"])
    assert report["time"]["cpu_s"] >= 0.2
    assert not any("python_s" in line for line in tagged(report["lines"], "burn"))
    assert report.line("sleep")["wait_s"] >= 0.09
