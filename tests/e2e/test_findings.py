"""What the report concludes from other tools' files, and when it keeps quiet."""

import re

import pytest
from harness import GIB, MIB, only
from samples import (
    kernel,
    memory,
    mprof_log,
    one_of_each,
    output,
    pick,
    python_call,
    report,
    rss_log,
    smi_log,
    step,
    table,
    trace,
    training,
)


def findings(*arguments):
    found = report(*arguments)["findings"]
    assert all(finding["evidence"] and finding["advice"] for finding in found)
    return found


def stages(*stages):
    """Each stage is a name and its levels in GiB; its checkpoint has the level it starts from."""
    rows = [(0, stages[0][1])]
    for name, *levels in stages:
        rows.append((len(rows), rows[-1][1], name))
        rows += [(len(rows) + i, level) for i, level in enumerate(levels)]
    return rss_log(rows)


def test_stage_that_is_too_large_and_the_factor_that_fits():
    path = stages(("load", 40), ("propagate", 150, 340, 45), ("save", 50))
    finding = only(findings("--limit", "160GiB", path))
    assert finding["title"] == "Stage propagate is too large by itself"
    assert finding["severity"] == "critical"
    assert "adds 300 GiB to the 40.0 GiB" in finding["evidence"]
    assert "at least 2.50 times smaller to fit" in finding["advice"]  # 300 / (160 - 40)
    unlimited = only(findings(path))
    assert (unlimited["severity"], unlimited["title"]) == ("high", finding["title"])
    assert "--limit" in unlimited["advice"]


def test_stage_whose_base_is_already_over_the_limit():
    advice = only(findings("--limit", "30GiB", stages(("load", 40), ("solve", 90))))["advice"]
    assert "The other 40.0 GiB alone is too much" in advice
    assert "3.00 times" in advice


def test_memory_that_accumulates_over_a_repeated_stage():
    merges = [(f"merge_chunk_{i}", 45 + 20 * i, 40 + 20 * i) for i in range(8, 13)]
    path = stages(("load", 180), *merges)
    finding = only(findings("--limit", "256GiB", path))
    assert finding["title"] == "Memory accumulates over merge_chunk_8 to merge_chunk_12"
    assert "5 repeats keep 100 GiB, about 20.0 GiB each" in finding["evidence"]
    assert "release each chunk" in finding["advice"]
    assert "1.41 times" in finding["advice"]  # They keep 100, and the peak is 29 over.


def test_repeated_stage_that_releases_its_memory_does_not_accumulate():
    path = stages(("load", 20), *((f"chunk_{i}", 300 + i % 2, 20) for i in range(6)))
    assert pick(findings(path), "title") == ["Stage chunk_1 is too large by itself"]


def titles_and_factors(path):
    found = findings("--limit", "256GiB", path)
    return [(each["title"], re.search(r"([\d.]+) times", each["advice"])[1]) for each in found]


@pytest.mark.parametrize("label", ["merge_{}", "merge part{}.mp4", "Merge: /data/{}x.bin"])
def test_accumulation_whose_last_repeat_frees_everything(label):
    merges = [(label.format(i), 60 + 50 * i) for i in range(7)]
    path = stages(("load", 10), *merges, (label.format(7), 410, 10), ("done", 10))
    title = f"Memory accumulates over {label.format(0)} to {label.format(7)}"
    assert titles_and_factors(path) == [(title, "1.63")]  # 400 / (256 - 10)


@pytest.mark.parametrize(("start", "end"), [("m{}_start", "m{}_end"), ("before m{}", "after m{}")])
def test_labels_for_both_edges_are_one_stage(start, end):
    rows = [(0, 10)]
    for i in range(8):
        rows += [(3 * i + 1, 10 + 50 * i, start.format(i)), (3 * i + 2, 30 + 50 * i)]
        rows += [(3 * i + 3, 60 + 50 * i, end.format(i))]
    assert only(titles_and_factors(rss_log(rows)))[1] == "1.63"


def test_large_stage_between_accumulating_ones():
    loop = []
    for i in range(6):
        loop += [(f"propagate_{i}", 250 + 30 * i, 10 + 30 * i), (f"merge_{i}", 40 + 30 * i)]
    assert titles_and_factors(stages(("load", 10), *loop)) == [
        ("Stage propagate_5 is too large by itself", "2.50"),  # 240 / (256 - 160)
        ("Memory accumulates over merge_0 to merge_4", "25.00"),  # 150 / (256 - 250)
    ]


def test_every_stage_over_the_limit_is_named():
    path = stages(("load", 10), ("encode", 380, 10), ("propagate", 420, 10), ("save", 200))
    assert titles_and_factors(path) == [
        ("Stage propagate is too large by itself", "1.67"),
        ("Stage encode is too large by itself", "1.51"),
    ]


def test_peak_before_the_first_checkpoint_blames_no_stage():
    path = rss_log([(0, 2), (1, 420), (2, 10), (3, 10, "save"), (4, 60), (5, 10)])
    assert titles_and_factors(path) == [("The peak on cpu is over the limit", "1.65")]


def test_growth_that_ends_or_has_ample_room_is_no_alarm():
    shards = [(f"load_shard_{i}", 4 + 4 * i) for i in range(5)]
    assert findings("--limit", "256GiB", stages(*shards)) == []
    assert findings(stages(*shards, ("serve", *[20] * 50))) == []
    assert only(findings(stages(*shards)))["title"].startswith("Memory accumulates")


def test_growth_on_a_gpu_that_is_not_the_fullest():
    events = [*training([10] * 6), memory(1, 60 * GIB, 60 * GIB, 1)]
    events += [memory(10_000 * i + 5, GIB, (i + 1) * GIB, i + 2, device=1) for i in range(6)]
    assert "on cuda:1 reaches 6.00 GiB" in only(findings(trace(events)))["evidence"]


def test_stall_among_steps_of_its_own_size():
    times = [(1, 20)] * 20 + [(256, 25)] * 5 + [(256, 2000)]
    events = [step(f"step[DECODE bs={n}]", 10**7 * i, 1000 * ms) for i, (n, ms) in enumerate(times)]
    assert "2.00 s against a median of 25 ms" in only(findings(trace(events)))["evidence"]


def steps_that_leave(levels_mib):
    events, before = training([10] * len(levels_mib)), 0
    for i, level in enumerate(levels_mib):
        events.append(memory(10_000 * i + 5, (level - before) * MIB, level * MIB, i + 1))
        before = level
    return trace(events)


def test_training_steps_that_keep_more_each_time():
    finding = only(findings(steps_that_leave([100, 200, 300, 400, 500])))
    assert finding["title"].startswith("Memory accumulates over ProfilerStep#")
    assert "4 repeats keep 400 MiB, about 100 MiB each" in finding["evidence"]


@pytest.mark.parametrize("levels", [[100, 900, 900, 900, 900], [100, 400, 700, 900, 900, 900, 900]])
def test_warm_up_is_no_accumulation(levels):
    assert findings(steps_that_leave(levels)) == []


def test_peak_over_the_limit_without_stages():
    finding = only(findings("--limit", "400MiB", mprof_log([10, 1000])))
    assert finding["title"] == "The peak on cpu is over the limit"
    assert "250% of the 400 MiB limit" in finding["evidence"]
    assert "2.50 times" in finding["advice"]


def test_full_gpu_is_judged_by_its_own_size():
    path = smi_log("index, memory.used [MiB], memory.total [MiB]", "0, 100, 1000", "1, 920, 1000")
    assert pick(findings(path), "severity", "title") == [
        ("high", "The peak on cuda:1 is close to the limit")
    ]


def test_fragmentation():
    finding = only(findings(trace([memory(0, GIB, 4 * GIB, 1, reserved=10 * GIB)])))
    assert finding["title"].startswith("Fragmentation on cuda:0")
    assert "reserved 10.0 GiB, but at most 4.00 GiB" in finding["evidence"]
    assert findings(trace([memory(0, GIB, 4 * GIB, 1, reserved=5 * GIB)])) == []
    assert findings(trace([memory(0, 512, 512, 1, reserved=20 * MIB)])) == []


def test_failed_allocation_and_what_was_held_then():
    events = [python_call("job.py(4): load", 0, 10), memory(5, 6 * GIB, 7 * GIB, 1)]
    events += [python_call("job.py(9): attend", 20, 10)]
    events += [memory(25, 3 * GIB, 7 * GIB, reserved=7 * GIB, name="[OutOfMemory]")]
    answer = report(trace(events))
    assert pick(answer["refused"], "device", "line", "bytes") == [("cuda:0", 9, 3 * GIB)]
    assert answer["devices"]["cuda:0"]["peak_bytes"] == 7 * GIB
    finding = only(answer["findings"])
    assert (answer["severity"], finding["severity"]) == ("critical", "critical")
    assert finding["title"] == "job.py:9 was refused 3.00 GiB on cuda:0"
    assert "held 7.00 GiB, of which 6.00 GiB came from job.py:4" in finding["evidence"]


def test_idle_gpu_in_a_trace():
    events = [*training([100]), kernel("k", 40_000, 20_000), kernel("k", 0, 90_000, device=1)]
    finding = only(findings(trace(events)))
    assert finding["title"] == "GPU cuda:0 was idle 80% of the time"
    assert "20 ms of 100 ms" in finding["evidence"].replace(".0", "")


def test_idle_gpu_in_a_log_is_one_that_holds_memory():
    rows = ["0, 10 %, 5000 MiB", "1, 0 %, 3 MiB", "2, 95 %, 5000 MiB"] * 3
    finding = only(findings(smi_log("index, utilization.gpu [%], memory.used [MiB]", *rows)))
    assert finding["title"] == "GPU cuda:0 was mostly idle"
    assert "averaged 10%" in finding["evidence"]


def test_outlier_step():
    finding = only(findings(trace(training([900, 10, 11, 70, 10, 30, 9]))))
    assert finding["title"] == "Step ProfilerStep#3 is an outlier"
    assert "took 70 ms against a median of 11 ms" in finding["evidence"].replace(".0", "")


def test_warm_up_and_larger_steps_are_no_outliers():
    assert findings(trace(training([900, 10, 11, 12, 10, 9]))) == []
    sizes = [100, 110, 90, 4000, 100, 105]
    events = [step(f"step[EXTEND toks={n}]", 10**6 * i, 100 * n) for i, n in enumerate(sizes)]
    assert findings(trace([*events, step("step[DECODE bs=1]", 10**7, 100)])) == []


def test_worst_comes_first_among_the_findings_of_all_inputs():
    slow = trace(training([10, 10, 10, 70, 10]))
    found = findings(slow, rss_log([(0, 300)], "a/rss.json"), rss_log([(0, 500)], "b/rss.json"))
    assert pick(found, "severity", "run") == [
        ("critical", "b/rss.json"),
        ("high", "a/rss.json"),
        ("moderate", "trace.json"),
    ]


def test_text_gives_the_evidence_and_the_advice():
    finding = only(findings("--limit", "400MiB", mprof_log([10, 1000])))
    text = output("report", "--limit", "400MiB", "job.dat")
    assert text.splitlines()[0].endswith("Severity: critical.")
    expected = " ".join(finding[key] for key in ("title", "evidence", "advice"))
    assert " ".join(table(text, "Findings")) == expected


def test_healthy_jobs_get_no_finding():
    paths = [path for path, _ in one_of_each().values()]
    answer = report("--limit", "64GiB", *paths, stages(("load", 8), ("solve", 30, 9), ("save", 9)))
    assert (answer["findings"], answer["severity"]) == ([], "moderate")
