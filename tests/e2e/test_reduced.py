"""`export --format peak`: a reduced capture gives the report of what it was made from."""

import gzip
import os
import pickle
from pathlib import Path

import pytest
from harness import CAPTURE, PEAKLINE, execute, only, peakline, profile_script
from samples import (
    kernel,
    launch,
    memory,
    one_of_each,
    output,
    python_call,
    refusal,
    report,
    rss_log,
    span,
    step_file,
    trace,
    training,
    warned_report,
    write,
)


def reduce(*inputs, to="small.peak"):
    assert peakline("export", "--format", "peak", "-o", to, *inputs).returncode == 0
    return to


def answers(*inputs):
    commands = [
        ["report"],
        ["report", "--format", "json", "--by", "stack"],
        ["steps", "--format", "csv"],
        ["export", "--format", "folded"],
        ["export", "--format", "perfetto"],
        ["export", "--format", "scalene"],
    ]
    results = [peakline(*command, *inputs) for command in commands]
    assert results[0].returncode == 0
    return [(result.returncode, result.stdout, result.stderr) for result in results]


def assert_same_when_reduced(*inputs):
    assert answers(reduce(*inputs)) == answers(*inputs)


def rank_trace(rank, path=None):
    events = [*training([2, 3 + rank]), python_call("train.py(3): main", 5, 900)]
    events += [span("aten::mm", 10, 50), launch(12, 1), kernel("gemm", 30, 70, correlation=1)]
    events += [kernel("ncclDevKernel_AllReduce", 200, 500 - rank), memory(20, 512, 4096, 0x1000)]
    return trace(events, path or f"ranks/{rank}.json", distributedInfo={"rank": rank})


def test_each_text_format():
    for path, _ in one_of_each().values():
        assert_same_when_reduced(path)


def test_snapshot():
    frames = [{"filename": "train.py", "line": 7, "name": "main"}]
    block = {"size": 512, "requested_size": 500, "state": "active_allocated", "frames": frames}
    segment = {"device": 0, "address": 4096, "total_size": 2048, "blocks": [block]}
    history = [
        {"action": "alloc", "addr": 4096, "size": 500, "time_us": 1, "frames": frames},
        {"action": "oom", "size": 9000, "device_free": 100, "time_us": 9, "frames": frames},
    ]
    path = write("s.pickle", pickle.dumps({"segments": [segment], "device_traces": [history]}))
    assert report(path)["refused"]
    assert_same_when_reduced(path)


def test_capture():
    profile_script(
        """
        import time
        kept = []
        for _ in range(30):
            kept.append(b"x" * (4 << 20))
            time.sleep(0.02)
        """
    )
    assert_same_when_reduced(CAPTURE)
    assert os.path.getsize("small.peak") < os.path.getsize(CAPTURE) / 2
    assert Path("small.peak").stat().st_mode & 0o777 == 0o600


def test_runs_of_several_files_stay_apart():
    for number in range(3):
        step_file("in/a", "decode", number, 5 + number, size=8)
        step_file("in/b", "prefill", number, 9)
        rss_log([(number, 1 + number)], f"in/log/memory_profile_partial_{number}.json")
    assert_same_when_reduced("in")
    os.mkdir("out")
    for name in "a", "b", "log":
        reduce(f"in/{name}", to=f"out/{name}.peak")
    assert answers("out") == answers("in")


def test_ranks_in_one_file_or_in_one_each():
    os.mkdir("out")
    for rank in range(4):
        reduce(rank_trace(rank), to=f"out/{rank}.peak")
    assert_same_when_reduced("ranks")
    assert answers("out") == answers("ranks")
    assert answers(reduce("out", to="again.peak")) == answers("ranks")


def test_it_is_small_and_goes_through_pipes():
    path = trace([span(f"op{i % 50}", 10 * i, 5) for i in range(20_000)])
    piped = execute("sh", "-c", f"'{PEAKLINE}' export --format peak {path} | gzip > small.gz")
    assert piped.returncode == 0
    assert len(gzip.decompress(Path("small.gz").read_bytes())) < os.path.getsize(path) / 500
    assert report("small.gz") == report(path)


def test_top_shows_it():
    assert "cuda:0" in output("top", reduce(rank_trace(0)))


def test_damage_of_the_original_is_still_reported():
    path = rank_trace(0)
    write(path, Path(path).read_bytes()[:-150])
    assert "cut short" in warned_report(reduce(path))[1]


@pytest.mark.parametrize("place", [0.1, 0.5, 0.9])
def test_damage_costs_one_run(place):
    whole = bytearray(Path(reduce(*map(rank_trace, range(3)))).read_bytes())
    whole[int(len(whole) * place)] ^= 0xFF
    answer, warnings = warned_report(write("small.peak", bytes(whole)))
    assert len(answer["runs"]) == 2
    assert "small.peak: byte " in only(warnings.splitlines())


def test_what_it_cannot_answer_is_refused():
    path = reduce(rank_trace(0))
    assert "no other moments" in refusal("report", "--at", "0.001", path)
    assert "cut short" in refusal("report", write(path, Path(path).read_bytes()[:-9]))


def test_parts_are_read_in_place_of_their_files():
    files = [rank_trace(rank, f"in/{rank}.json") for rank in range(2)]
    for number in range(3):
        step_file("in/steps", "decode", number, 5 + number, size=8)
        rss_log([(number, 1 + number)], f"in/log/memory_profile_partial_{number}.json")
    files += Path("in/steps").glob("*decode*")
    expected = output("report", "--format", "json", "in")
    for file in map(os.path.realpath, [*files, *Path("in/log").iterdir()]):
        Path("parts" + file).parent.mkdir(parents=True, exist_ok=True)
        reduce(file, to="parts" + file)
    for file in files:
        write(file, "no longer a trace")
    assert output("report", "--format", "json", "--parts", "parts", "in") == expected


def test_a_file_that_could_not_be_read_is_still_reported():
    for rank in range(2):
        rank_trace(rank)
    write("ranks/2.json", bytes(64))
    original = warned_report("ranks")[0]
    assert (len(original["unreadable"]), original["jobs"][0]["damaged_ranks"]) == (1, [2])
    assert warned_report(reduce("ranks"))[0] == original
    assert peakline("check", "--max-peak", "1GiB", "small.peak").returncode == 2
