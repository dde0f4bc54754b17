"""Which spans are steps, and the tables that `peakline steps` makes of them."""

import csv
import gzip
import io
import json
import os
import resource
from pathlib import Path

import pytest
from harness import only
from samples import (
    kernel,
    launch,
    memory,
    output,
    pick,
    refusal,
    report,
    span,
    step,
    step_file,
    steps,
    table,
    trace,
    training,
    write,
)

FAMILIES = [
    "profile_decode_step",
    "step[DECODE bs=32]",
    "execute_context_0(0)_generation_4(4)",
    "ProfilerStep#9",
]


@pytest.mark.parametrize("first", range(len(FAMILIES)))
def test_only_the_first_family_that_occurs_makes_steps(first):
    events = [step(name, 100 - i, 1000 * (i + 1)) for i, name in enumerate(FAMILIES)][first:]
    answer = steps(trace(events[::-1]))
    assert pick(answer["steps"], "name", "duration_ms") == [(FAMILIES[first], first + 1)]


def test_names_give_phase_and_size():
    expected = [
        ("step[EXTEND bs=15 toks=15360]", "prefill", 15360),
        ("step[DECODE bs=32]", "decode", 32),
        ("step[MIXED bs=3 toks=70]", "mixed", 70),
        ("step[IDLE]", None, None),
        ("execute_context_1(888)_generation_0(0)", "prefill", 888),
        ("execute_context_2(500)_generation_7(7)", "mixed", 507),
        ("execute_32_context_0(sq0sk0)_generation_32(sq32sk4096)", "decode", 32),
        ("profile_prefill_step", "prefill", None),
        ("ProfilerStep#12", "train", None),
    ]
    paths = [trace([step(row[0], 0, 5)], f"{i}.json") for i, row in enumerate(expected)]
    assert pick(steps(*paths)["steps"], "name", "phase", "size") == expected


def test_steps_are_host_spans_in_time_order_whatever_their_category():
    bare = step("ProfilerStep#11", 9000, 4)
    del bare["cat"]
    events = [kernel("ProfilerStep#9", 0, 77000, cat="gpu_user_annotation"), bare]
    events += [span("ProfilerStep#10", 3000, 6000, "Operator"), step("ProfilerStep#9", 1000, 2000)]
    answer = steps(trace([*events, step("step[3] of my loop", 0, 1)]))
    assert pick(answer["steps"], "number", "duration_ms") == [(9, 2), (10, 6), (11, 0.004)]
    assert pick(answer["runs"], "steps_total_ms") == [8.004]


def test_figures_by_phase():
    events = [step("step[EXTEND bs=2 toks=3000]", 0, 1_500_000)]
    for i, ms in enumerate([30, 10, 120, 20, 40]):
        events.append(step("step[DECODE bs=11]", (i + 2) * 10**6, ms * 1000))
    run = only(steps(trace(events))["runs"])
    assert run["steps_total_ms"] == 1720
    keys = "phase", "count", "mean_ms", "p50_ms", "p90_ms", "p99_ms", "tokens_per_s"
    assert pick(run["phases"], *keys) == [
        ("prefill", 1, 1500, 1500, 1500, 1500, 2000),
        ("decode", 5, 44, 30, 88, 116.8, 250),
    ]
    assert table(output("steps", "trace.json"), "Step times in ms")[2:] == [
        "decode 5 220.000 44.000 30.000 88.000 116.800 250.0",
        "all 6 1720.000",
    ]


def write_run(folder, scale=1):
    step_file(folder, "decode", 10, 4 * scale, 9)
    step_file(folder, "decode", 2, 3 * scale, 8)
    step_file(folder, "prefill", 1, 50 * scale, 700)
    return folder


def test_folder_is_one_run_in_numeric_order():
    answer = steps(write_run("trace_a"))
    assert pick(answer["steps"], "run", "name", "phase", "duration_ms", "size") == [
        ("trace_a", "prefill_step_1", "prefill", 50, 700),
        ("trace_a", "decode_step_2", "decode", 3, 8),
        ("trace_a", "decode_step_10", "decode", 4, 9),
    ]
    assert pick(answer["runs"], "name", "steps_total_ms") == [("trace_a", 57)]
    assert pick(answer["inputs"], "format") == ["step-traces"] * 3


def test_files_that_a_shell_lists_are_the_same_run():
    answer = steps(write_run("trace_a"))
    assert steps(*sorted(Path("trace_a").iterdir())) == answer


def test_step_of_a_file_is_its_earliest_host_span():
    events = [kernel("profile_decode_step", 0, 9000, cat="gpu_user_annotation")]
    events += [step("profile_decode_step", 5000, 7000), step("profile_decode_step", 100, 2000)]
    trace(events, "run/x_decode_step_0.json")
    assert pick(steps("run")["steps"], "duration_ms") == [2]


def test_missing_span_or_size_stays_unknown():
    step_file("run", "decode", 0, 10, 5)
    step_file("run", "decode", 1, None, 6)
    step_file("run", "decode", 2, 30)
    answer = steps("run")
    assert pick(answer["steps"], "duration_ms", "size") == [(10, 5), (None, 6), (30, None)]
    phases = only(answer["runs"])["phases"]
    assert pick(phases, "count", "total_ms", "mean_ms", "tokens_per_s") == [(3, 40, 20, 500)]
    assert table(output("steps", "run"), "Steps")[2] == "1 decode unknown 6 decode_step_1"
    assert output("steps", "--format", "csv", "run").splitlines()[2].split(",")[4:6] == ["", "6"]


def test_compressed_folder():
    for path in list(Path(write_run("run")).iterdir()):
        write(f"{path}.gz", gzip.compress(path.read_bytes()))
        path.unlink()
    assert pick(steps("run")["steps"], "duration_ms", "size") == [(50, 700), (3, 8), (4, 9)]


def test_runs_side_by_side():
    write_run("all/trace_10", 2)
    write_run("all/trace_9")
    os.remove("all/trace_9/trace_decode_step_2.json")
    text = output("steps", "all")
    assert table(text, "Steps") == [
        "No. Phase trace_9 ms Size trace_10 ms Size Step",
        "1 prefill 50.000 700 100.000 700 prefill_step_1",
        "2 decode 6.000 8 decode_step_2",
        "10 decode 4.000 9 8.000 9 decode_step_10",
    ]
    assert "trace_9: 2 steps, 54.000 ms in all\ntrace_10: 3 steps, 114.000 ms in all\n" in text


def test_runs_with_the_same_name_are_told_apart():
    answer = steps(write_run("old/trace"), write_run("new/trace/", 2))
    assert pick(answer["runs"], "name", "steps_total_ms") == [("old/trace", 57), ("new/trace", 114)]


def busy_trace(path, rank):
    events = [*training([2, 3]), launch(10, 1), kernel("k", 2500, 400, correlation=1)]
    events += [memory(2200, 512, 4096, 0xA), span("aten::mm", -50, 20)]
    return trace(events, path, distributedInfo={"rank": rank})


def test_csv():
    assert output("steps", "--format", "csv", busy_trace("a.json", 5)).splitlines() == [
        "run,name,phase,number,duration_ms,size,rank,gpu_ms,peak_bytes",
        "a.json,ProfilerStep#0,train,0,2.000000,,5,0.400000,",
        "a.json,ProfilerStep#1,train,1,3.000000,,5,0.000000,4096",
    ]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1"])
def test_csv_holds_no_formula(name):
    text = output("steps", "--format", "csv", "--", trace(training([1]), name))
    assert only(csv.DictReader(io.StringIO(text)))["run"] == "'" + name


def test_csv_keeps_odd_names_in_their_cell():
    trace([step('step[DECODE bs=2, "x"]', 0, 5), step("step[DECODE\r\n=1]", 9, 5)])
    rows = list(csv.reader(io.StringIO(output("steps", "--format", "csv", "trace.json"))))
    assert [len(row) for row in rows] == [9, 9, 9]
    assert rows[1][1] == 'step[DECODE bs=2, "x"]'


@pytest.mark.parametrize("make", [lambda: busy_trace("a.json", 0), lambda: write_run("run")])
def test_json_is_that_of_the_report(make):
    path = make()
    whole = report(path)
    assert steps(path) == {key: whole[key] for key in ("schema", "inputs", "steps", "runs")}


def test_report_of_several_runs_only_adds_to_them():
    paths = busy_trace("a.json", 0), busy_trace("b.json", 1)
    short, whole = steps(*paths), report(*paths)
    assert (short["inputs"], short["steps"]) == (whole["inputs"], whole["steps"])
    assert pick(short["steps"], "rank") == [0, 0, 1, 1]
    for run, fuller in zip(short["runs"], whole["runs"], strict=True):
        assert run.items() <= fuller.items()
        assert fuller["gpu"]["kernel_ms"] == 0.4


@pytest.mark.parametrize(
    ("options", "ending"),
    [((), "csv"), (("--format", "text"), "txt"), (("--format", "json"), "json")],
)
def test_output_folder_gets_a_table_for_each_run_and_the_totals(options, ending):
    runs = write_run("trace_a"), write_run("trace_b", 2)
    assert output("steps", *options, "-o", "out/new/", *runs) == ""
    written = {path.name: path.read_text() for path in Path("out/new").iterdir()}
    totals = json.loads(written.pop("totals.json"))["runs"]
    assert pick(totals, "name", "steps_total_ms") == [("trace_a", 57), ("trace_b", 114)]
    alone = options or ("--format", "csv")
    assert written == {f"{run}.steps.{ending}": output("steps", *alone, run) for run in runs}


def test_tables_of_runs_with_the_same_name_do_not_replace_each_other():
    output("steps", "-o", "out/", write_run("a/b_c/d"), write_run("a_b/c/d"), write_run("x/b_c/d"))
    assert len(list(Path("out").glob("*.csv"))) == 3


@pytest.mark.parametrize("command", ["steps", "report"])
@pytest.mark.parametrize("target", ["run/trace_decode_step_2.json", "run/size_2.json", "link"])
def test_output_never_replaces_an_input(command, target):
    os.symlink(write_run("run") + "/trace_decode_step_10.json", "link")
    before = Path(target).read_bytes()
    assert "would replace the input" in refusal(command, "-o", target, "run")
    assert Path(target).read_bytes() == before


def test_totals_never_replace_an_input():
    path = trace(training([1]), "out/totals.json")
    assert "would replace the input" in refusal("steps", "-o", "out/", path)
    assert os.listdir("out") == ["totals.json"]


def test_a_folder_gets_all_tables_or_none():
    paths = [trace(training([1] * count), f"{count}.json") for count in (1, 500)]

    def with_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert "File too large" in refusal("steps", "-o", "out/", *paths, preexec_fn=with_little_room)
    assert os.listdir("out") == []


def test_a_folder_gets_more_tables_than_files_can_be_open():
    paths = [trace(training([1]), f"{run}.json") for run in range(100)]

    def with_few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))

    output("steps", "-o", "out/", *paths, preexec_fn=with_few_descriptors)
    assert len(os.listdir("out")) == 101


def test_trace_without_steps_says_so():
    assert output("steps", trace([span("aten::mm", 0, 1)])) == "trace.json: no steps\n"


def write_run_with_memory():
    for number, (size, total) in enumerate([(100, 1100), (900, 1900), (300, 1300)]):
        events = [step("profile_decode_step", 0, 10**6), span(f"op{number}", 400_000, 200_000)]
        events += [memory(500_000, size, total, 0xA), memory(900_000, -size, 1000, 0xA)]
        trace([*events, kernel("gemm", 0, 800_000)], f"run/t_decode_step_{number}.json")
    return "run"


def test_report_on_a_folder_joins_its_files():
    answer = report(write_run_with_memory())
    gpu = answer["devices"]["cuda:0"]
    assert (gpu["peak_bytes"], gpu["peak_at_s"]) == (1900, 1.5)
    assert pick(gpu["at_peak"], "function", "bytes") == [("op1", 900)]
    assert pick(answer["steps"], "peak_bytes") == [1100, 1900, 1300]
    assert pick(answer["gpu"]["kernels"], "total_ms", "count") == [(2400, 3)]


def test_at_is_refused_for_a_folder_with_a_remedy_that_works():
    assert "- < FILE" in refusal("report", "--at", 2.6, write_run_with_memory())
    with open("run/t_decode_step_2.json") as file:
        moment = report("--at", 0.6, "-", stdin=file)["devices"]["cuda:0"]["at"]
    assert pick(moment["sites"], "function", "bytes") == [("op2", 300)]


def test_two_series_of_steps_in_one_folder_are_not_added_up():
    for rank, number in [(0, 1), (0, 2), (1, 2)]:
        events = [step("profile_decode_step", 0, 1000 * (rank + 5))]
        trace(events, f"run/rank{rank}_decode_step_{number}.json")
    assert pick(steps("run")["runs"], "name", "steps_total_ms") == [
        ("rank0_*.json", 10),
        ("rank1_*.json", 6),
    ]


def test_step_is_the_first_word_with_a_number_after_it():
    for rank, number in [(0, 3), (0, 4), (1, 3)]:
        write(f"run/size_{number}.json", {"size": 10 * number})
        events = [step("profile_decode_step", 0, 1000)]
        trace(events, f"run/decode_step_r{rank}_decode_step_{number}.json")
    assert pick(steps("run")["steps"], "run", "number", "size") == [
        ("decode_step_r0_*.json", 3, 30),
        ("decode_step_r0_*.json", 4, 40),
        ("decode_step_r1_*.json", 3, 30),
    ]


def test_gpu_time_of_overlapping_steps_goes_to_the_launching_thread():
    events = [step("step[EXTEND toks=9]", 0, 10_000), step("step[DECODE bs=4]", 1000, 500, tid=2)]
    launches = [launch(1200, 1), launch(5000, 2) | {"tid": 3}, launch(1300, 3) | {"tid": 2}]
    kernels = [
        kernel("k", 20_000 * ms, 1000 * ms, correlation=n) for n, ms in [(1, 3), (2, 4), (3, 1)]
    ]
    assert pick(steps(trace(events + launches + kernels))["steps"], "gpu_ms") == [7, 1]


def test_tables_can_be_written_again_into_the_folder_that_was_read():
    step_file("run", "decode", 1, 5)
    for _ in range(2):
        output("steps", "run", "-o", "run/")
    assert json.loads(Path("run/totals.json").read_text())["runs"][0]["steps_total_ms"] == 5
