"""One report for the ranks of a job: from traces and snapshots, and from real captures."""

import contextlib
import json
import pickle
import signal
from pathlib import Path

import pytest
from browser import Visit
from gpu_harness import client_script, machine
from harness import (
    MIB,
    PEAKLINE,
    PYTHON,
    Process,
    Report,
    about,
    about_job,
    assert_balanced,
    eventually,
    execute,
    holds,
    only,
    script,
    tag_of,
    tagged,
)
from playwright.sync_api import expect
from samples import (
    CPU,
    kernel,
    launch,
    memory,
    output,
    peaks,
    pick,
    python_call,
    refusal,
    report,
    span,
    step,
    steps,
    table,
    trace,
    warned_report,
    write,
)

MS, SECOND, HOUR = 1000, 1_000_000, 3_600_000_000


def rank_trace(rank, events, size=4, folder="job", **metadata):
    member = {"rank": rank, "world_size": size}
    return trace(events, f"{folder}/worker{rank}.json", distributedInfo=member, **metadata)


def synchronised(waits_ms, start=0):
    """Steps of 100 ms, each of which ends in an all-reduce that takes so long."""
    events = []
    for number, wait in enumerate(waits_ms):
        at = start + number * 100 * MS
        events.append(step(f"ProfilerStep#{number}", at, 100 * MS))
        events.append(step("gloo:all_reduce", at + (100 - wait) * MS, wait * MS, tid=2))
    return events


def hump(at, size, **device):
    return [memory(at, size, size, 1, **device), memory(at + 10 * MS, -size, 0, 1, **device)]


def job_of(*arguments):
    return only(report(*arguments)["jobs"])


def test_the_rank_that_waits_least_is_the_straggler_though_all_steps_are_as_long():
    for rank, waits in enumerate([[60, 5, 60], [62, 45, 61], [2, 47, 3], [64, 49, 62]]):
        rank_trace(rank, synchronised(waits))
    job = job_of("job")
    assert pick(job["stragglers"], "number", "rank", "lag_ms", "basis") == [
        (0, 2, 60, "waited_least"),
        (1, 0, 42, "waited_least"),
        (2, 2, 58, "waited_least"),
    ]
    assert pick(job["ranks"], "collective_ms") == [125, 168, 52, 175]
    assert (job["lagging"]["rank"], job["lagging"]["lag_ms"]) == (2, 116)
    text = output("report", "job")
    assert "Rank 2 lags: the others wait for it" in text
    assert table(text, "Ranks")[3] == "2 100 ms 52 ms 2 of 3 lags"


def test_even_ranks_have_no_lagging_one_and_no_findings():
    for rank in range(4):
        rank_trace(rank, synchronised([20 + rank % 2, 21 - rank % 2]))
    answer = report("job")
    assert "lagging" not in answer["jobs"][0]
    assert (answer["findings"], answer["notices"]) == ([], [])


def test_nccl_kernels_count_once_and_toward_the_step_that_launched_them():
    for rank, wait in enumerate([30, 10]):
        events = [step("ProfilerStep#7", 0, 50 * MS), span("c10d::allreduce_", 0, 40 * MS)]
        for link in 1, 2:
            name, start = "ncclDevKernel_AllReduce", 60 * MS + link * MS
            events += [launch(link, link), kernel(name, start, wait * MS, correlation=link)]
        rank_trace(rank, events, size=2)
    answer = report("job")
    assert pick(answer["jobs"][0]["ranks"], "collective_ms") == [31, 11]
    assert pick(answer["jobs"][0]["stragglers"], "rank", "lag_ms") == [(1, 20)]
    assert pick(answer["gpu"]["kernels"], "total_ms", "count") == [(80, 4)]
    assert list(answer["gpu"]["devices"]) == ["worker0.json/cuda:0", "worker1.json/cuda:0"]


@pytest.mark.parametrize(
    ("start", "duration", "basis"), [(0, 90, "took_longest"), (30, 20, "started_last")]
)
def test_without_collectives_the_edges_of_the_steps_name_the_straggler(start, duration, basis):
    for rank in range(3):
        late, ms = (start, duration) if rank == 1 else (0, 50)
        events = [step(f"ProfilerStep#{i}", (100 * i + late) * MS, ms * MS) for i in range(3)]
        rank_trace(rank, events, size=3)
    job = job_of("job")
    assert pick(job["stragglers"], "rank", "basis") == [(1, basis)] * 3
    assert (job["lagging"]["rank"], job["clocks"]) == (1, "agree")


def test_steps_and_runs_are_those_of_the_steps_command():
    for rank in range(2):
        rank_trace(rank, synchronised([10, 20]), size=2)
    short, full = steps("job"), report("job")
    assert pick(full["steps"], "rank") == [0, 0, 1, 1]
    assert [full[key] for key in short] == list(short.values())


def test_a_hosts_peak_is_of_the_sum_over_time_and_gpus_stay_apart():
    for rank, at in enumerate([0, 5 * MS, 0, 20 * MS]):
        events = hump(at, 100 * (rank + 1), kind=CPU) + hump(at, 1000 + rank, device=rank % 2)
        rank_trace(rank, events, host_name=f"node{rank // 2}")
    answer = report("job")
    assert peaks(answer) == {
        "node0/cpu": 100 + 200,
        "node1/cpu": 400,
        "node0/cuda:0": 1000,
        "node0/cuda:1": 1001,
        "node1/cuda:0": 1002,
        "node1/cuda:1": 1003,
    }
    hosts = answer["jobs"][0]["hosts"]
    assert pick(hosts, "name", "ranks", "peak_bytes") == [
        ("node0", [0, 1], 300),
        ("node1", [2, 3], 400),
    ]
    titles = pick(report("--limit", "cpu=310B", "job")["findings"], "title")
    assert "node0 reached 97% of its limit" in titles


def test_two_ranks_that_each_call_their_gpu_cuda0_are_not_added_up():
    for rank in range(2):
        rank_trace(rank, hump(0, 50 + rank), size=2, host_name="node")
    assert peaks(report("job")) == {"worker0.json/cuda:0": 50, "worker1.json/cuda:0": 51}


def test_a_wrong_clock_is_aligned_on_steps():
    for rank, ahead in enumerate([0, 0, 3 * HOUR]):
        events = synchronised([10, 10], SECOND + ahead) + hump(SECOND + ahead + 50 * MS, 10)
        rank_trace(rank, events, size=3, host_name=f"node{rank}")
    answer = report("job")
    job = answer["jobs"][0]
    assert (job["clocks"], answer["duration_s"]) == ("aligned", 0.2)
    assert pick(job["ranks"], "clock_offset_s") == [0, 0, 3 * 3600]
    assert pick(job["ranks"], "gpu_peak_at_s") == [0.05] * 3
    assert "node2 was 3h 00m ahead" in only(answer["notices"])


def test_clocks_without_steps_are_flagged():
    for rank in range(2):
        rank_trace(rank, hump(rank * 60 * SECOND, 10), size=2, host_name=f"node{rank}")
    answer = report("job")
    assert answer["jobs"][0]["clocks"] == "unchecked"
    assert "no common steps to align the clocks on" in only(answer["notices"])


def test_missing_and_damaged_ranks_are_named_and_the_rest_are_merged():
    for rank in 0, 1, 5:
        rank_trace(rank, synchronised([10, 10, 10]), size=8)
    cut = Path("job/worker1.json")
    cut.write_bytes(cut.read_bytes()[:-150])
    write("job/rank_2.json", bytes(64))
    answer, warnings = warned_report("job")
    job = only(answer["jobs"])
    assert pick(job["ranks"], "rank") == [0, 1, 5]
    assert (job["missing_ranks"], job["damaged_ranks"]) == ([3, 4, 6, 7], [1, 2])
    assert "ranks 3-4, 6-7 are missing" in answer["notices"]
    assert "worker1.json" in warnings
    assert "rank_2.json" in warnings


def test_the_only_file_in_a_folder_says_who_is_missing():
    path = rank_trace(1, synchronised([10]), size=3)
    assert job_of("job")["missing_ranks"] == [0, 2]
    assert "jobs" not in report(path)


@pytest.mark.parametrize(
    "other",
    [
        {"ranks": [0, 1], "size": 4, "start": 0},
        {"ranks": [2, 3], "size": 8, "start": 0},
        {"ranks": [2, 3], "size": 4, "start": 100 * HOUR},
    ],
)
def test_files_of_different_jobs_are_not_added_up(other):
    for rank in 0, 1:
        rank_trace(rank, synchronised([10]), folder="all/first")
    for rank in other["ranks"]:
        rank_trace(rank, synchronised([30], other["start"]), other["size"], "all/second")
    jobs = report("all")["jobs"]
    assert pick(jobs, "name", "collective_ms") == [("first", 10), ("second", 30)]


def test_two_profiles_of_each_rank_in_one_folder_pair_up_by_time():
    for rank in range(2):
        for name, start, wait in [("ab"[rank], 0, 10), ("ba"[rank], HOUR, 30)]:
            member = {"rank": rank, "world_size": 2}
            trace(synchronised([wait], start), f"job/{rank}{name}.json", distributedInfo=member)
    assert [pick(job["ranks"], "collective_ms") for job in report("job")["jobs"]] == [
        [10, 10],
        [30, 30],
    ]


def test_rank_and_host_select():
    for rank in range(4):
        rank_trace(rank, hump(0, 10 + rank, device=rank), host_name=f"node{rank // 2}.example")
    assert peaks(report("--rank", "2", "job")) == {"cuda:2": 12}
    job = job_of("--rank", "0,2-3", "job")
    assert (pick(job["ranks"], "rank"), job["missing_ranks"]) == ([0, 2, 3], [])
    assert pick(job_of("--host", "node1", "job")["ranks"], "rank") == [2, 3]
    assert peaks(report("--host", "n*0", "--rank", "1-3", "job")) == {"cuda:1": 11}
    assert "no input has that rank or host" in refusal("report", "--rank", "4", "job")
    for text in "", "a", "3-1", "1,", "-1":
        assert "--rank takes" in refusal("report", "--rank", text, "job")
    assert "cuda:3" not in output("check", "--max-peak", "12B", "--rank", "0-2", "job")


def test_snapshots_take_their_ranks_from_their_names():
    def entry(action, line, size, time_us):
        frames = [{"filename": "/job/train.py", "line": line, "name": "step"}]
        block = {"addr": line << 32, "size": size, "stream": 0, "frames": frames}
        return block | {"action": action, "time_us": 17 * 10**14 + time_us, "device_free": 0}

    for rank, name in enumerate(["mem_rank0.pickle", "rank_1/mem.pickle", "Rank-02.pickle"]):
        history = [entry("alloc", 5, 100 * MIB, 0), entry("alloc", 9, (1 + rank) ** 4 * MIB, 1)]
        if rank:
            history.append(entry("oom", 12, 900 * MIB, 10**6 // rank))
        write(f"job/{name}", pickle.dumps({"segments": [], "device_traces": [history]}))
    write("job/local_rank_3.pickle", pickle.dumps({"segments": [], "device_traces": [history]}))
    job = job_of("job")
    assert pick(job["ranks"], "rank") == [0, 1, 2]
    assert job["first_death"]["rank"] == 2
    assert "train.py:12 was refused 900 MiB" in job["first_death"]["why"]
    worst = job["worst"]["gpu"]
    assert worst["rank"] == 2
    assert pick(worst["lines"], "line", "bytes", "median_bytes") == [(9, 81 * MIB, 8.5 * MIB)]


def test_a_job_of_many_ranks_keeps_the_same_steps_of_each_and_all_the_totals():
    ranks, count = 600, 1000
    text = json.dumps([step(f"ProfilerStep#{i}", 10 * i, 10) for i in range(count)])
    for rank in range(ranks):
        head = json.dumps({"distributedInfo": {"rank": rank, "world_size": ranks}})[:-1]
        write(f"job/{rank}.json", f'{head}, "traceEvents": {text}}}')
    text = output("report", "job")
    assert "job: 600 ranks" in text
    assert "--rank shows one in full" in " ".join(text.split())
    assert table(text, "Ranks")[-1] == "584 more"
    assert table(text, "The straggler in each step")[2].startswith("2 train")
    assert table(text, "The straggler in each step")[-1] == "490 more"


RANK = """
    import os, signal, sys
    weights = b"w" * (32 << 20)  # @weights
    cache = b"c" * (int(sys.argv[1]) << 20)  # @cache
    print(flush=True)
    if sys.stdin.readline():
        os.kill(os.getpid(), signal.SIGKILL)
    """


@pytest.fixture
def captures():
    """Three ranks hold their memory at once. Then rank 1 is killed, and rank 0 is stopped."""
    script(RANK)
    with contextlib.ExitStack() as stack:
        ranks = []
        for rank, mib in enumerate([8, 88, 8]):
            command = [PEAKLINE, "run", "-q", "-o", "job/%r.peak", "--", PYTHON, "job.py", mib]
            member = {"RANK": str(rank), "WORLD_SIZE": "4"}
            ranks.append(stack.enter_context(Process(command, member)))
        for process in ranks:
            process.read_line()
        for rank, mib in enumerate([8, 88, 8]):
            holding = holds("cache", mib)
            eventually(lambda r=rank, seen=holding: seen(Report(capture=f"job/{r}.peak")))
        ranks[0].send_signal(signal.SIGTERM)
        ranks[0].wait()
        ranks[1].finish("die\n")
        ranks[2].finish()


@pytest.mark.usefixtures("captures")
def test_captures_say_who_died_first_and_where_it_differs():
    answer = report("job")
    job = only(answer["jobs"])
    assert sorted(pick(answer["processes"], "rank")) == [0, 1, 2]
    assert job["missing_ranks"] == [3]
    death = job["first_death"]
    assert (death["rank"], death["outcome"]["signal"]) == (1, signal.SIGKILL)
    assert "88.0 MiB came from job.py:3" in death["why"]
    assert pick(job["ranks"], "peak_bytes") == [about_job(40), about_job(120), about_job(40)]
    line = job["worst"]["cpu"]["lines"][0]
    assert (tag_of(line), line["bytes"], line["median_bytes"]) == ("cache", about(88), about(8))
    cpu = answer["devices"]["cpu"]
    assert_balanced(cpu["at_peak"], cpu["remainder"], cpu["peak_bytes"])
    assert only(tagged(cpu["at_peak"], "weights"))["resident_bytes"] == about(96, within=6)
    assert only(tagged(answer["lines"], "cache"))["allocated_bytes"] == about(104)
    assert only(job["hosts"])["limit_bytes"] == job["ranks"][0]["limit_bytes"]
    assert "failed first: it was killed by SIGKILL" in answer["findings"][0]["title"]
    assert report("--rank", "1", "job")["devices"] == report("job/1.peak")["devices"]
    folded = output("export", "--format", "folded", "job").splitlines()
    assert sum(int(row.split()[-1]) for row in folded) == cpu["peak_bytes"]
    for name in "scalene", "perfetto", "speedscope":
        assert json.loads(output("export", "--format", name, "job"))
    assert "88" in output("report", "--by", "stack", "job")
    assert "Nothing changed" in output("diff", "job", "job")


def test_a_job_that_was_cancelled_says_so():
    script(RANK)
    for rank in range(2):
        command = [PEAKLINE, "run", "-q", "-o", "job/%r.peak", "--", PYTHON, "job.py", 8]
        with Process(command, {"RANK": str(rank), "WORLD_SIZE": "2"}) as process:
            process.read_line()
            process.send_signal(signal.SIGTERM)
            process.wait()
    death = job_of("job")["first_death"]
    assert death["was_stopped"]
    assert "The job had been sent SIGTERM" in death["why"]
    text = output("report", "job")
    assert "stopped first, was killed" in text
    assert "failed first" not in text


def test_one_capture_around_a_launcher_has_several_ranks():
    script(RANK)
    start = f"WORLD_SIZE=2 {PYTHON} job.py"
    launcher = f"RANK=0 {start} 8 </dev/null & echo | RANK=1 {start} 56; wait"
    assert not execute(PEAKLINE, "run", "-q", "-o", "job.peak", "sh", "-c", launcher).returncode
    job = job_of("job.peak")
    assert pick(job["ranks"], "rank", "peak_bytes") == [(0, about_job(40)), (1, about_job(88))]
    assert job["first_death"]["rank"] == 1
    assert tag_of(job["worst"]["cpu"]["lines"][0]) == "cache"
    assert peaks(report("--rank", "0", "job.peak")) == {"cpu": about_job(40)}


def test_the_page_has_a_heat_map_of_rank_by_time(chromium):
    for rank in range(4):
        events = synchronised([2 if rank == 1 else 40] * 2)
        rank_trace(rank, events + hump(150 * MS, (400 if rank == 2 else 100) * MIB))
    output("report", "--format", "html", "-o", "page.html", "job")
    with Visit(chromium, "page.html") as visit:
        section = visit.page.locator("#ranks")
        canvas = section.locator("canvas")
        width = canvas.bounding_box()["width"]
        canvas.hover(position={"x": width * 0.775, "y": 2.5 * 24})
        expect(section.get_by_role("status")).to_contain_text("~400 MiB")
        expect(section.get_by_role("status")).to_contain_text("rank 2 at 15")
        opacity = """(shown, y) => {
            const copy = new OffscreenCanvas(shown.width, shown.height).getContext("2d");
            copy.drawImage(shown, 0, 0);
            return copy.getImageData(99, y, 1, 1).data[3];
        }"""
        eventually(lambda: canvas.evaluate(opacity, 2) == 255)
        assert 0 < canvas.evaluate(opacity, 1) < 128
        section.get_by_role("button", name="In collectives").first.click()
        canvas.hover(position={"x": 5, "y": 1.5 * 24})
        expect(section.get_by_role("status")).to_contain_text("rank 1 at 0 s: ~2.00 ms")
        expect(section.get_by_role("row", name="rank 1")).to_contain_text("lags")
        assert visit.exceptions + visit.messages + visit.requests == []


@pytest.mark.usefixtures("captures")
def test_a_capture_cut_short_is_damaged_and_the_others_are_merged():
    cut = Path("job/2.peak")
    cut.write_bytes(cut.read_bytes()[:-100])
    job = only(warned_report("job")[0]["jobs"])
    assert (job["damaged_ranks"], job["first_death"]["rank"]) == ([2], 1)
    assert pick(job["ranks"], "rank") == [0, 1, 2]


def test_ranks_that_differ_by_microseconds_have_no_straggler():
    for rank in range(3):
        rank_trace(rank, synchronised([20 + rank / 100, 20 - 3 * (rank == 1)]), size=3)
    even, uneven = job_of("job")["stragglers"]
    assert (even["basis"], "rank" in even, "lag_ms" in even) == ("even", False, False)
    assert (uneven["rank"], uneven["lag_ms"]) == (1, 3)
    assert table(output("report", "job"), "The straggler in each step")[1].endswith("none")


@pytest.mark.parametrize(
    ("present", "ruins", "damaged"),
    [
        ([0, 1, 2], ["train-node1-77.json"], [3]),
        ([0, 1], ["train-node1-77.json", "train-node1-78.json"], [2, 3]),
        ([0, 1, 2], ["train-node1-77.json", "log.txt"], [3]),
        ([0, 1, 2], ["log.txt"], []),
        ([0, 1], ["train-node1-77.json"], []),  # It could be either's.
        ([0, 1], ["worker3.json"], [3]),
    ],
)
def test_a_file_that_cannot_be_read_is_a_damaged_rank_whatever_its_name(present, ruins, damaged):
    for rank in present:
        rank_trace(rank, synchronised([10]), host_name=f"node{rank // 2}")
    for name in ruins:
        write(f"job/{name}", b"")
    job = only(warned_report("job")[0]["jobs"])
    assert job["damaged_ranks"] == damaged
    assert job["missing_ranks"] == sorted({0, 1, 2, 3} - {*present, *damaged})


def test_the_host_in_a_ruined_files_name_narrows_down_its_rank():
    for rank in 0, 1, 2:
        rank_trace(rank, synchronised([10]), size=6, host_name=f"node{rank // 2}")
    write("job/train-node1-77.json", bytes(64))
    job = only(warned_report("job")[0]["jobs"])
    assert (job["damaged_ranks"], job["missing_ranks"]) == ([3], [4, 5])


@pytest.mark.parametrize(("program", "status"), [("ray/_private/workers/w.sh", 0), ("job.sh", 2)])
def test_status_1_is_no_failure_for_a_ray_worker_but_is_for_its_driver(program, status):
    path = Path(write(program, "exit 1")).resolve()
    for name in "ab":
        execute(PEAKLINE, "run", "-q", "-o", "job/", "sh", path, name, env={"RAY_JOB_ID": "01"})
    assert ("first_death" in job_of("job")) == bool(status)
    assert execute(PEAKLINE, "check", "--max-peak", "1GiB", "job").returncode == status


def test_ranks_share_a_gpu_only_if_they_give_the_same_uuid():
    client_script("use(); take(int(sys.argv[1])); print(flush=True); sys.stdin.read()")
    with contextlib.ExitStack() as stack:
        ranks = []
        for rank, (gpu, mib) in enumerate([("0", 100), ("0", 200), ("1", 400)]):
            member = {"RANK": str(rank), "WORLD_SIZE": "3", "CUDA_VISIBLE_DEVICES": gpu}
            command = [PEAKLINE, "run", "-q", "-o", "job/%r.peak", "--", PYTHON, "job.py", mib]
            ranks.append(stack.enter_context(Process(command, machine() | member)))
            ranks[-1].read_line()
        for process in ranks:
            process.finish()
    answer = report("job")
    on_gpus = {name: size for name, size in peaks(answer).items() if "cuda" in name}
    assert on_gpus == {"0.peak/cuda:0": 300 * MIB, "2.peak/cuda:0": 400 * MIB}
    assert pick(answer["jobs"][0]["ranks"], "gpu_peak_bytes") == [100 * MIB, 200 * MIB, 400 * MIB]


def test_a_budget_for_hosts_is_for_the_sum_over_time():
    for rank, at in enumerate([0, 5 * MS, 0, 20 * MS]):
        rank_trace(rank, hump(at, 100 * (rank + 1), kind=CPU), host_name=f"node{rank // 2}")
    result = execute(PEAKLINE, "check", "--format=json", "--max-peak=host=350B", "job")
    verdicts = json.loads(result.stdout)["budgets"]
    assert result.returncode == 1
    assert pick(verdicts, "subject", "measured_bytes", "result") == [
        ("node0", 100 + 200, "passed"),
        ("node1", 400, "failed"),
    ]
    assert pick(verdicts[1]["lines"], "name") == ["worker3.json"]
    rank_trace(3, hump(0, 1, kind=CPU))
    assert execute(PEAKLINE, "check", "--max-peak=host=1GiB", "job").returncode == 2


def test_diff_and_check_judge_every_one_of_many_ranks():
    for folder in "old", "new":
        for rank in range(12):
            size = (100 + rank + 50 * (folder == "new" and rank == 10)) * MIB
            events = [python_call("train.py(3): main", 0, 20 * MS), *hump(MS, size, kind=CPU)]
            rank_trace(rank, events, 12, folder)
    devices = json.loads(output("diff", "--format=json", "old", "new"))["devices"]
    assert len(devices) == 12
    assert pick(devices[:1], "run", "change_bytes") == [("worker10.json", 50 * MIB)]
    budgets = ["--max-peak=150MiB", "--max-growth=1MiB", "--baseline=old"]
    verdicts = json.loads(execute(PEAKLINE, "check", "--format=json", *budgets, "new").stdout)
    failed = [verdict for verdict in verdicts["budgets"] if verdict["result"] != "passed"]
    assert pick(verdicts["budgets"], "budget") == ["max-peak"] * 12 + ["max-growth"] * 12
    assert pick(failed, "run") == ["worker10.json"] * 2
    assert [pick(verdict["lines"], "file", "line") for verdict in failed] == [[("train.py", 3)]] * 2
