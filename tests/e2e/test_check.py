"""peakline check: budgets, and the ones that an input cannot answer."""

import json
from pathlib import Path

import pytest
from harness import (
    CAPTURE,
    MIB,
    PYTHON,
    WITH_PACKAGE,
    about,
    chunks,
    only,
    peakline,
    profile,
    script,
)
from samples import (
    CPU,
    kernel,
    memory,
    mprof_log,
    one_of_each,
    pick,
    refusal,
    scalene_line,
    scalene_profile,
    span,
    step_file,
    trace,
    training,
    write,
)

STATUS = {"passed": 0, "failed": 1, "unanswered": 2}


def check(*arguments):
    """The verdicts. The text and the JSON must both end with the status that they amount to."""
    result = peakline("check", "--format", "json", *arguments)
    answer = json.loads(result.stdout)
    worst = max(STATUS[verdict["result"]] for verdict in answer["budgets"])
    assert result.returncode == STATUS[answer["result"]] == worst
    assert peakline("check", *arguments).returncode == worst
    return answer["budgets"]


def results(*arguments):
    return pick(check(*arguments), "result")


def reason(*arguments):
    return only(check(*arguments))["reason"]


def test_a_capture_over_its_peak_or_its_baseline_names_the_line():
    profile(PYTHON, script('same = b"s" * (60 << 20)\ngrown = b"g" * (10 << 20)'))
    Path(CAPTURE).rename("old.peak")
    profile(PYTHON, script('pass\nsame = b"s" * (60 << 20)\ngrown = b"g" * (40 << 20)'))
    assert results(CAPTURE, "--max-peak", "200MiB") == ["passed"]
    result = peakline("check", CAPTURE, "--max-peak", "90MiB")
    assert (result.returncode, result.stderr) == (1, "")
    assert "over its budget of 90.0 MiB" in result.stdout
    assert '60.0 MiB  job.py:2  same = b"s"' in result.stdout.splitlines()[1]
    growth = CAPTURE, "--baseline", "old.peak", "--max-growth"
    assert results(*growth, "60%", "--max-growth", "40MiB") == ["passed", "passed"]
    for amount in "10%", "20MiB":
        failure = only(check(*growth, amount))
        assert pick(failure["lines"], "line", "amount_bytes") == [(3, about(30))]
    assert "two seconds" in reason(CAPTURE, "--max-leak-rate", "1MiB/s")
    assert "no timed steps" in reason(CAPTURE, "--max-step-time", "1s")


def test_a_cut_capture_can_fail_but_never_pass():
    profile(PYTHON, script('import time\nblock = b"x" * (50 << 20)\ntime.sleep(0.3)'))
    whole = Path(CAPTURE).read_bytes()
    cut = write("cut.peak", whole[: list(chunks(whole))[-1][0]])
    assert "cut short" in reason(cut, "--max-peak", "1GiB")
    assert results(cut, "--max-peak", "40MiB") == ["failed"]
    assert "baseline" in reason(CAPTURE, "--baseline", cut, "--max-growth", "10%")


def test_a_killed_job_never_passes():
    profile(PYTHON, "-c", "import os; os.kill(os.getpid(), 9)", status=-9)
    assert "killed" in reason(CAPTURE, "--max-peak", "1GiB")


@pytest.mark.parametrize(("status", "expected"), [(1, 2), (137, 2), (143, 0)])
def test_a_job_that_failed_never_passes_but_one_that_was_stopped_may(status, expected):
    profile("sh", "-c", f"sleep 0.05; exit {status}", status=status)
    assert STATUS[only(results(CAPTURE, "--max-peak", "1GiB"))] == expected


def test_a_step_that_never_ended_is_the_slowest():
    job = """
        import os, peakline, time
        for number in range(4):
            with peakline.step("train"):
                if number == 3:
                    time.sleep(0.4)
                    os._exit(0)
    """
    profile(PYTHON, script(job), env=WITH_PACKAGE)
    assert results(CAPTURE, "--max-step-time=max=390ms") == ["failed"]


def record_ranks(folder, names):
    """A capture for each rank. Rank 1 holds 40 MiB more."""
    job = script(
        'import os, time\nown = b"x" * (1 + int(os.environ["RANK"]) * (40 << 20))\ntime.sleep(0.1)'
    )
    for rank, name in enumerate(names):
        place = {"RANK": str(rank), "WORLD_SIZE": "2", "MASTER_ADDR": "head", "MASTER_PORT": "9"}
        profile(PYTHON, job, env=place)
        Path(folder).mkdir(exist_ok=True)
        Path(CAPTURE).rename(f"{folder}/{name}.peak")


def test_captures_pair_up_by_rank_and_none_may_be_missing():
    record_ranks("old", "ab")
    record_ranks("new", "ba")
    assert results("new", "--baseline=old", "--max-growth=10MiB") == ["passed"] * 2
    Path("new/a.peak").unlink()
    assert "some ranks" in reason("new", "--max-peak=1GiB")
    assert results("new", "--rank=0", "--max-peak=1GiB") == ["passed"]
    assert results("new/b.peak", "--max-peak=1GiB") == ["passed"]


def test_a_whole_attempt_does_not_make_up_for_one_that_lacks_a_rank():
    record_ranks("job", "ab")
    record_ranks("job", "cd")
    assert results("job", "--max-peak=1GiB") == ["passed"] * 4
    Path("job/d.peak").unlink()
    verdicts = check("job", "--max-peak=1GiB")
    assert ["some ranks" in verdict["reason"] for verdict in verdicts] == [True] * 3


def test_ranks_under_one_launcher_take_one_step_together_and_can_be_chosen():
    job = """
        import os, peakline, subprocess, sys, time
        if "RANK" not in os.environ:
            places = [os.environ | {"RANK": rank, "WORLD_SIZE": "2"} for rank in "01"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            ranks = [subprocess.Popen([sys.executable, __file__], env=e, **pipes) for e in places]
            for rank in ranks * 24:
                rank.stdin.write(b"\\n")
                rank.stdout.readline()
            sys.exit(sum(rank.stdin.close() or rank.wait() for rank in ranks))
        kept = []
        for _ in sys.stdin:
            with peakline.step("train" + os.environ["RANK"]):
                kept.append(b"x" * (int(os.environ["RANK"]) << 22))
                time.sleep(0.02)
            print(flush=True)
    """
    profile(PYTHON, script(job), env=WITH_PACKAGE)
    assert only(check(CAPTURE, "--max-leak-rate=3MiB/step"))["measured_bytes"] == about(
        4, within=0.8
    )
    budgets = ["--max-peak=60MiB", "--max-leak-rate=1MiB/step"]
    assert results(CAPTURE, "--rank=0", *budgets) == ["passed"] * 2
    assert results(CAPTURE, "--rank=1", *budgets) == ["failed"] * 2
    own = [
        json.loads(peakline("report", "--format=json", f"--rank={r}", CAPTURE).stdout) for r in "01"
    ]
    assert [set(pick(answer["steps"], "name")) for answer in own] == [{"train0"}, {"train1"}]
    times = json.loads(peakline("diff", "--format=json", "--rank=1", CAPTURE, CAPTURE).stdout)[
        "times"
    ]
    total = only([row for row in times if row["name"] == "steps"])["after_ms"]
    assert total == pytest.approx(sum(pick(own[1]["steps"], "duration_ms")), abs=0.1)


def test_gpu_names_every_gpu_and_the_output_implies_its_format():
    path = trace([memory(10, 2 * MIB), memory(20, 8 * MIB, device=1)])
    assert results(path, "--max-peak=gpu=4MiB") == ["passed", "failed"]
    assert peakline("check", path, "--max-peak=1GiB", "-o", "out.json").returncode == 0
    assert json.loads(Path("out.json").read_text())["result"] == "passed"
    for command in (["report", path], ["diff", path, path]):
        assert peakline(*command, "-o", "out.html").returncode == 0
        assert Path("out.html").read_text().lower().startswith("<!doctype html>")
    assert peakline("report", path, "--format=json", "-o", "out.html").returncode == 0
    assert "devices" in json.loads(Path("out.html").read_text())


def test_a_leak_is_measured_by_the_second_and_by_the_step():
    job = """
        import peakline, time
        weights = b"w" * (80 << 20)
        kept = []
        for _ in range(60):
            with peakline.step("train"):
                kept.append(b"x" * (1 << 20))
                time.sleep(0.04)
    """
    profile(PYTHON, script(job), env=WITH_PACKAGE)
    by_step, by_time = check(CAPTURE, "--max-leak-rate=100KiB/step", "--max-leak-rate=1GiB/h")
    assert by_step["measured_bytes"] == about(1, within=0.15)
    assert by_time["result"] == by_step["result"] == "failed"
    assert pick(by_time["lines"], "line") == pick(by_step["lines"], "line") == [6]
    assert (
        results(CAPTURE, "--max-leak-rate=2MiB/step", "--max-leak-rate=40MiB/s") == ["passed"] * 2
    )
    slow = only(check(CAPTURE, "--max-step-time", "train=20ms"))
    assert (slow["result"], slow["lines"][0]["line"]) == ("failed", 7)


def test_leaks_in_logs_and_traces():
    leaking = mprof_log([100 + 5 * second for second in range(60)], "leaking.dat")
    failure = only(check(leaking, "--max-leak-rate", "4MiB/s"))
    assert (failure["result"], failure["measured_bytes_per_s"]) == ("failed", about(5, within=0.1))
    for levels in [min(50 * s, 400) for s in range(60)], [100 + s % 5 * 80 for s in range(60)]:
        assert results(mprof_log(levels), "--max-leak-rate", "0") == ["passed"]
    assert "history" in reason(mprof_log([1, 2, 3]), "--max-leak-rate", "0")
    assert "four repeats" in reason(leaking, "--max-leak-rate", "1MiB/step")
    kept = [memory(1000 * n + 5, 300, 300 * (n + 1), n + 1) for n in range(6)]
    path = trace([*training([1] * 6), *kept])
    assert only(check(path, "--max-leak-rate", "299B/step"))["measured_bytes"] == 300


def test_every_format_is_held_to_its_peak_to_the_byte():
    for name, (path, peaks) in one_of_each().items():
        for device, peak in peaks.items():
            assert results(path, "--max-peak", f"{device}={peak}B") == ["passed"], name
            assert results(path, "--max-peak", f"{device}={peak - 1}B") == ["failed"], name
        assert results(path, "--max-peak", "1TiB") == ["passed" if peaks else "unanswered"]
        assert "no such device" in reason(path, "--max-peak", "cuda:7=1TiB")


def test_the_closest_name_gives_a_device_its_budget():
    gpus = [memory(n, size, size, 1, device=n) for n, size in {0: 900, 1: 500, 10: 700}.items()]
    path = trace([*gpus, memory(20, 100, 100, 1, kind=CPU)])
    verdicts = check(path, "--max-peak=200B", "--max-peak=cuda=600B", "--max-peak=cuda:0=1KiB")
    assert pick(verdicts, "subject", "result") == [
        ("cpu", "passed"),
        ("cuda:1", "passed"),
        ("cuda:10", "failed"),
        ("cuda:0", "passed"),
    ]
    assert (
        "no budget covers the peak of cuda:1;" in peakline("check", path, "--max-peak=1GiB").stdout
    )


def test_a_file_without_holders_names_its_largest_lines():
    lines = [scalene_line(3, "a = f()\n", n_peak_mb=20), scalene_line(4, "b = g()\n", n_peak_mb=70)]
    path = scalene_profile({"job.py": {"lines": lines}}, max_footprint_mb=90)
    failure = only(check(path, "--max-peak", "50MiB", "--top", "1"))
    assert pick(failure["lines"], "source", "amount_bytes") == [("b = g()", 70 * MIB)]


@pytest.mark.parametrize(
    ("budget", "expected"),
    [
        ("15ms", [("prefill", 100, "failed"), ("decode", 10, "passed")]),
        ("decode=10ms", [("decode", 10, "passed")]),
        ("decode:mean=15ms", [("decode", 20, "failed")]),
        ("decode:p90=0.1s", [("decode", 34, "passed")]),
        ("max=60ms", [("prefill", 100, "failed"), ("decode", 40, "passed")]),
        ("train=1s", [("train", None, "unanswered")]),
    ],
)
def test_step_times_by_phase_and_statistic(budget, expected):
    step_file("run", "prefill", 0, 100)
    for number, ms in enumerate([10, 40, 10], 1):
        step_file("run", "decode", number, ms)
    verdicts = check("run", "--max-step-time", budget)
    assert pick(verdicts, "subject", "measured_ms", "result") == expected


def test_a_slowdown_names_the_kernel_and_noise_does_not_fail():
    def run(path, durations_ms, gemm_us):
        return trace([*training(durations_ms), kernel("gemm", 0, gemm_us), kernel("a", 1, 9)], path)

    old = "--baseline", run("old.json", [100] * 6, 1000)
    slower = run("new.json", [120] * 6, 90_000)
    failure = only(check(slower, *old, "--max-slowdown", "10%"))
    assert pick(failure["lines"], "name", "amount_ms") == [("gemm", 89)]
    assert results(slower, *old, "--max-slowdown", "20ms") == ["passed"]
    noisy = run("noisy.json", [60, 150, 90, 130, 70, 160], 1000)
    assert results(noisy, *old, "--max-slowdown", "5%") == ["passed"]
    assert "no timed steps" in reason(trace([span("a", 0, 5)]), *old, "--max-slowdown", "5%")


def test_what_was_not_read_or_answered_outweighs_the_rest():
    log = mprof_log([10, 20], "logs/job.dat")
    assert results(log, "--max-peak=1MiB", "--max-step-time=1s") == ["failed", "unanswered"]
    assert "could not be read" in reason(log, "missing.peak", "--max-peak", "1GiB")
    no_memory = trace([span("a", 0, 5)], "logs/trace.json")
    assert results("logs", "--max-peak", "1GiB") == ["passed", "unanswered"]
    assert "no such figure" in reason(log, "--baseline", no_memory, "--max-growth", "1%")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "needs a budget"),
        (["--max-peak", "8"], "with its unit"),
        (["--max-step-time", "5"], "with its unit"),
        (["--max-leak-rate", "1MiB"], "takes a rate"),
        (["--max-growth", "nan%"], "takes a percentage"),
        (["--max-growth", "5%"], "need --baseline"),
        (["--baseline", "job.dat", "--max-peak", "1GiB"], "needs --max-growth"),
        (["--max-peak", "1GiB", "-o", "job.dat"], "would replace the input"),
        (["--baseline=old.dat", "--max-growth=1%", "-o", "old.dat"], "would replace the input"),
    ],
)
def test_bad_usage(arguments, message):
    mprof_log([1], "old.dat")
    assert message in refusal("check", mprof_log([1]), *arguments)


def test_names_stay_text():
    path = trace([span("\x1b[2Jowned\x9b", 0, 9), memory(1, 500, 500, 1)])
    text = peakline("check", path, "--max-peak", "1B").stdout
    assert "owned" in text
    assert not set(text) & set("\x1b\x9b")
