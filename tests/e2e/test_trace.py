"""PyTorch traces: operators, GPU time, and who held the memory."""

import json

import pytest
from harness import MIB, only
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
    table,
    trace,
    write,
)

WORK = "name", "self_ms", "total_ms", "count"
OPERATORS = [
    span("aten::addmm", 1000, 6000),
    span("aten::copy_", 2000, 1000),
    span("aten::linear", 1000, 7000),  # Starts with its child, and comes after it in the file.
    span("aten::copy_", 8000, 1500),  # Starts as the one before ends.
    span("aten::relu", 1500, 2000, tid=2),  # Inside the others in time only.
]


def test_self_time_leaves_out_the_children_on_the_same_thread():
    assert pick(report(trace(OPERATORS))["operators"], *WORK) == [
        ("aten::addmm", 5, 6, 1),
        ("aten::copy_", 2.5, 2.5, 2),
        ("aten::relu", 2, 2, 1),
        ("aten::linear", 1, 7, 1),
    ]


def test_text_ranks_operators_both_ways_and_top_shortens_the_lists():
    text = output("report", "--top", 1, trace(OPERATORS))
    assert table(text, "Operators by self time")[1:] == ["5.000 6.000 1 aten::addmm", "3 more"]
    assert table(text, "Operators by total time")[1:] == ["1.000 7.000 1 aten::linear", "3 more"]
    assert pick(report("--top", 2, "trace.json")["operators"], "self_ms") == [5, 2.5]


def test_operator_inside_itself_counts_once_in_the_total():
    answer = report(trace([span("aten::sum", 0, 5000), span("aten::sum", 1000, 3000)]))
    assert pick(answer["operators"], *WORK) == [("aten::sum", 5, 5, 2)]


def test_python_frames_and_named_ranges_are_no_operators():
    events = [python_call("job.py(3): f", 0, 9000), step("forward", 500, 8000)]
    answer = report(trace([*events, span("aten::mm", 1000, 2000)]))
    assert pick(answer["operators"], *WORK) == [("aten::mm", 2, 2, 1)]
    assert pick(answer["annotations"], *WORK) == [("forward", 6, 8, 1)]
    assert pick(answer["python_calls"], "name", "total_ms") == [("job.py(3): f", 9)]


def test_rows_may_be_numbers_or_strings():
    events = [span("outer", 0, 4000, tid=5555), span("inner", 1000, 1000, pid="100", tid="5555")]
    events += [span("apart", 0, 500, pid="", tid="stream 7")]
    events += [span("elsewhere", 0, 250, pid="", tid="stream 8")]
    assert pick(report(trace(events))["operators"], "self_ms") == [3, 1, 0.5, 0.25]


def test_events_of_every_phase_are_counted_and_a_bare_array_will_do():
    events = [{"ph": phase, "name": "x", "pid": 1, "tid": 1, "ts": 1, "id": 4} for phase in "Misf"]
    answer = report(write("bare.json", [*events, span("aten::mm", 1, 2000)]))
    assert pick(answer["inputs"], "format", "events", "damage") == [("torch-trace", 5, [])]
    assert pick(answer["operators"], "total_ms") == [2]


@pytest.mark.pitfall("a trace without a rank")
def test_trace_without_rank_steps_or_memory_leaves_those_out():
    answer = report(trace(OPERATORS, profile_memory=1))
    assert (answer["runs"], answer["steps"]) == ([{"name": "trace.json"}], [])
    assert (answer["devices"], answer["findings"]) == ({}, [])
    assert not {"gpu", "severity", "spikes"} & answer.keys()


def test_metadata_counts_after_the_events_too():
    gpus = [{"id": 0, "totalGlobalMem": 4000}, {"id": 1, "totalGlobalMem": 9000}]
    document = {"traceEvents": [memory(1, 512, 512, device=1)], "deviceProperties": gpus}
    answer = report(write("trace.json", document | {"distributedInfo": {"rank": 34}}))
    assert pick(answer["runs"], "rank") == [34]
    assert answer["devices"]["cuda:1"]["limit_bytes"] == 9000


def test_times_are_microseconds_and_keep_their_last_digit():
    # As doubles, all three starts are the same, and the second span is inside the first.
    events = [span("a", "@001", 0.002), span("b", "@003", 0.004), span("c", "@004", 0.001)]
    text = json.dumps({"displayTimeUnit": "ms", "traceEvents": events})
    for digits in "001", "003", "004":
        text = text.replace(f'"@{digits}"', f"1780000000123456.{digits}")
    assert pick(report(write("trace.json", text))["operators"], "name", "self_ms") == [
        ("b", 0.000003),
        ("a", 0.000002),
        ("c", 0.000001),
    ]


def test_span_without_a_duration_is_left_out_and_said_to_be():
    answer = report(trace([span("known", 0, 1000), span("unknown", 100, None)]))
    assert pick(answer["operators"], *WORK) == [("known", 1, 1, 1)]
    assert "no usable ts or dur" in only(answer["notices"])


@pytest.mark.parametrize(
    "names", [("kernel", "gpu_memcpy", "gpu_memset"), ("Kernel", "Memcpy", "Memset")]
)
def test_gpu_time_by_kind_with_overlap(names):
    compute, copy, fill = names
    events = [
        kernel("gemm", 0, 4000, cat=compute),
        kernel("softmax", 3000, 2000, stream=8, cat=compute),
        kernel("ncclDevKernel_AllReduce", 4500, 2500, stream=9, cat=compute),
        kernel("Memcpy HtoD", 1000, 250, stream=10, cat=copy),
        kernel("Memset", 9000, 1000, cat=fill),
        *(kernel("wait", 0, 50000, cat=cat) for cat in ("cuda_sync", "overhead", "Trace")),
        kernel("forward", 0, 50000, cat="gpu_user_annotation"),
    ]
    gpu = report(trace(events))["gpu"]
    assert gpu["devices"]["cuda:0"] == {
        "window_ms": 10,
        "busy_ms": 8,
        "idle_ms": 2,
        "gaps_ms": 2,
        "kernel_ms": 8.5,
        "compute_ms": 5,
        "communication_ms": 2.5,
        "communication_overlap_ms": 0.5,
        "copy_ms": 1.25,
        "copy_overlap_ms": 0.25,
    }
    assert pick(gpu["kernels"], "total_ms") == [4, 2.5, 2]
    text = output("report", "trace.json")
    assert table(text, "GPU time in ms; overlapped means during compute")[1:] == [
        "cuda:0 5.000 2.500 0.500 1.250 0.250 2.000 80%"
    ]


def test_busy_time_is_a_union_on_each_gpu_and_a_sum_over_them():
    events = [kernel("k", 0, 3000), kernel("k", 1000, 3000, stream=8), kernel("k", 0, 2000, 1)]
    gpu = report(trace(events))["gpu"]
    assert (gpu["kernel_ms"], gpu["busy_ms"]) == (8, 6)


def test_kernels_rank_by_their_sum_and_then_by_name():
    long_name = "void z<" + "float, " * 900 + "int>()"
    events = [kernel(long_name, 0, 3000), kernel("b", 3000, 2000), kernel("b", 5000, 2000)]
    assert pick(report(trace([*events, kernel("a", 7000, 4000)]))["gpu"]["kernels"], *WORK) == [
        ("a", None, 4, 1),
        ("b", None, 4, 2),
        (long_name, None, 3, 1),
    ]


@pytest.mark.parametrize(
    ("name", "cat"),
    [
        ("cudaGraphLaunch", "cuda_runtime"),
        ("hipGraphLaunch", "cuda_runtime"),
        ("cuLaunchKernel", "cuda_driver"),
        ("cudaLaunchKernel", "Runtime"),
    ],
)
def test_gpu_time_goes_to_the_step_that_launched_it(name, cat):
    events = [step(f"ProfilerStep#{number}", number * 2000, 1000) for number in range(3)]
    events += [kernel("graph", 2100 + 300 * i, 300, correlation=41) for i in range(10)]
    events += [kernel("late", 9000, 700, correlation=42), kernel("stray", 4100, 5, correlation=43)]
    events += [launch(2500, 42), launch(900, 41, name, cat), launch(3500, 43)]
    assert pick(report(trace(events))["steps"], "gpu_ms") == [3, 0.7, 0]


def test_peak_is_the_highest_total_of_each_device():
    events = [
        memory(30, -300, 5000, 0xA, reserved=8192),
        memory(10, 300, 5300, 0xA, reserved=6144),
        memory(20, 70, 70, 0xA, reserved=0, kind=CPU),
        memory(20, 900, 900, 0xA, device=3),
    ]
    answer = report(trace(events))
    assert peaks(answer) == {"cuda:0": 5300, "cpu": 70, "cuda:3": 900}
    assert pick(answer["devices"].values(), "reserved_peak_bytes") == [8192, None, None]


def test_trace_without_totals_adds_up_in_time_order():
    answer = report(trace([memory(1, 300), memory(4, 200), memory(2, 500), memory(3, -300)]))
    assert peaks(answer) == {"cuda:0": 800}
    assert "no totals" in only(answer["notices"])


def test_free_of_an_older_block_makes_no_negative_level():
    gpu = report(trace([memory(1, -700), memory(2, 900), memory(3, -900)]))["devices"]["cuda:0"]
    assert gpu["peak_bytes"] == 200
    assert [level for _, level in gpu["timeline"]] == [0, 200, 0]


# 100 MiB is older than the trace. Line 8 holds 30 for good; line 9 holds 50, and later 20.
HOLDERS = [
    python_call("/job/train.py(20): main", 0, 9_000_000),
    python_call("/job/train.py(8): encode", 0, 1_500_000),
    python_call("/venv/lib/python3.12/site-packages/torch/nn/linear.py(5): forward", 10, 1_200_000),
    span("aten::linear", 900_000, 200_000),
    span("aten::empty", 950_000, 100_000),
    memory(1_000_000, 30 * MIB, 130 * MIB, 0xA000),
    python_call("/job/train.py(9): attend", 1_900_000, 4_000_000),
    span("aten::bmm", 1_950_000, 100_000),
    memory(2_000_000, 50 * MIB, 180 * MIB, 0xB000),
    memory(3_000_000, -50 * MIB, 130 * MIB, 0xB000, tid=2),
    span("aten::cat", 3_900_000, 200_000),
    memory(4_000_000, 20 * MIB, 150 * MIB, 0xB000),
]


def test_holders_at_the_peak_by_line_and_by_operator():
    gpu = report(trace(HOLDERS))["devices"]["cuda:0"]
    assert (gpu["peak_bytes"], gpu["peak_at_s"]) == (180 * MIB, 2)
    assert pick(gpu["at_peak"], "file", "line", "function", "bytes") == [
        ("/job/train.py", 9, "attend", 50 * MIB),
        ("/job/train.py", 8, "encode", 30 * MIB),
    ]
    assert pick(gpu["by_operator"], "function", "bytes") == [
        ("aten::bmm", 50 * MIB),
        ("aten::linear", 30 * MIB),
    ]
    assert list(gpu["remainder"].values()) == [100 * MIB]
    assert pick(gpu["at_peak"][1]["stack"], "line") == [None, 5, 8, 20]


def test_lines_are_said_to_stand_for_their_functions():
    assert "whole function" in only(report(trace(HOLDERS))["notices"])
    assert report(trace(HOLDERS[:2]))["notices"] == []


def test_holders_are_operators_where_there_are_no_stacks():
    events = [event for event in HOLDERS if event["cat"] != "python_function"]
    sites = report(trace(events))["devices"]["cuda:0"]["at_peak"]
    assert pick(sites, "function", "line", "bytes") == [
        ("aten::bmm", None, 50 * MIB),
        ("aten::linear", None, 30 * MIB),
    ]


def test_stacks_of_2021_come_from_the_operator():
    stack = {"Call stack": "model.py(4): forward;train.py(12): <module>"}
    events = [span("aten::mm", 0, 10, "Operator", **stack), memory(5, 640)]
    site = only(report(trace(events))["devices"]["cuda:0"]["at_peak"])
    assert (site["file"], site["line"], site["bytes"]) == ("model.py", 4, 640)


def test_at_explains_another_moment():
    moment = report("--at", 4.5, trace(HOLDERS))["devices"]["cuda:0"]["at"]
    assert (moment["at_s"], moment["bytes"]) == (4.5, 150 * MIB)
    assert pick(moment["sites"], "line", "bytes") == [(8, 30 * MIB), (9, 20 * MIB)]
    assert "Held at 4.5" in output("report", "--at", 4.5, "trace.json")


def test_at_the_end_of_one_trace_is_not_that_of_another():
    short = trace([memory(0, 100, 100, 1), memory(10, 50, 150, 2)], "a.json")
    long = trace([memory(0, 100, 100, 1), memory(9000, 600, 700, 2)], "b.json")
    assert report("--at", "end", long)["devices"]["cuda:0"]["at"]["bytes"] == 700
    assert "several runs" in refusal("report", "--at", "end", short, long)


def test_by_stack_adds_up_the_callers():
    calls = report("--by", "stack", trace(HOLDERS))["devices"]["cuda:0"]["call_tree"]
    assert pick(calls, "depth", "function", "bytes") == [
        (0, "main", 80 * MIB),
        (1, "attend", 50 * MIB),
        (2, "aten::bmm", 50 * MIB),
        (1, "encode", 30 * MIB),
        (2, "forward", 30 * MIB),
        (3, "aten::linear", 30 * MIB),
    ]


def test_spikes_name_their_line_and_step():
    answer = report("--spike", "25MiB", trace([*HOLDERS, step("ProfilerStep#7", 1_800_000, 10**6)]))
    assert pick(answer["spikes"], "at_s", "growth_bytes", "checkpoint") == [
        (1, 30 * MIB, None),
        (2, 50 * MIB, "ProfilerStep#7"),
    ]
    assert [spike["site"]["line"] for spike in answer["spikes"]] == [8, 9]
    assert pick(answer["steps"], "peak_bytes") == [180 * MIB]
