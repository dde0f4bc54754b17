"""ONNX Runtime's profiles of time and of memory."""

import json
import re

import pytest
from harness import GIB, MIB, only
from samples import (
    mprof_log,
    ort_run,
    output,
    peaks,
    pick,
    plan_row,
    refusal,
    report,
    span,
    steps,
    table,
    write,
)

RUNS = [
    span("session_initialization", 0, 900, "Session"),
    *ort_run(1000, 9000, ("c1", "Conv", 1100, 2000), ("fc", "Gemm", 4000, 3000)),
    *ort_run(11000, 4000, ("c1", "Conv", 11100, 500), ("c2", "Conv", 12000, 1000)),
]


def test_time_by_run_node_and_type():
    answer = report(write("ort.json", RUNS))
    assert pick(answer["inputs"], "format", "events") == [("ort-profile", 13)]
    assert pick(answer["steps"], "name", "duration_ms") == [("model_run", 9), ("model_run", 4)]
    assert pick(answer["nodes"], "name", "type", "total_ms", "count") == [
        ("fc", "Gemm", 3, 1),
        ("c1", "Conv", 2.5, 2),
        ("c2", "Conv", 1, 1),
    ]
    assert pick(answer["node_types"], "name", "total_ms") == [("Conv", 3.5), ("Gemm", 3)]
    assert (answer["devices"], answer["notices"]) == ({}, [])  # Sizes of nodes make no peak.
    assert steps("ort.json")["runs"] == answer["runs"]


@pytest.mark.pitfall("a profile that stops in a run")
def test_profile_that_stops_in_a_run_counts_whole_runs_only():
    answer = report(write("ort.json", RUNS + ort_run(16000, None, ("c1", "Conv", 16100, 7000))))
    assert pick(answer["nodes"], "name", "total_ms")[:2] == [("fc", 3), ("c1", 2.5)]
    assert pick(only(answer["runs"])["phases"], "count", "mean_ms") == [(2, 6.5)]
    assert re.search(r"whole runs in its first 15(\.0+)? ms", only(answer["notices"]))


def label(pid, name):
    return {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}


# Execution step 1005 is in both training steps. The largest total is not the most used.
PLAN = [
    label(1, "device_1_GPU (dynamic activations)"),
    *plan_row(1, 1005, {"embedding": (0, 3 * GIB)}),
    *plan_row(1, 6, {"logits": (0, 4 * GIB)}),
    *plan_row(2, 1005, {"mask": (0, 512 * MIB), "scores": (3 * GIB, 2 * GIB)}),
    *plan_row(2, 7, {"tie": (4 * GIB, GIB)}),
]
WHERE = "peak_bytes", "peak_training_step", "peak_execution_step"


def test_peak_is_the_first_largest_row_with_its_tensors():
    answer = report(write("plan.json", PLAN))
    assert pick(answer["inputs"], "format") == ["ort-memory"]
    gpu = answer["devices"]["cuda:0"]
    assert pick([gpu], *WHERE) == [(5 * GIB, 2, 1005)]
    assert pick(gpu["at_peak"], "function", "bytes") == [("scores", 2 * GIB), ("mask", 512 * MIB)]
    assert list(gpu["remainder"].values()) == [2560 * MIB]
    assert not {"timeline", "peak_at_s"} & gpu.keys()
    assert not {"duration_s", "steps", "annotations"} & answer.keys()


def test_execution_steps_are_ranked():
    rows = report(write("plan.json", PLAN))["execution_steps"]
    assert pick(rows, "training_step", "execution_step", "total_bytes", "free_bytes") == [
        (2, 1005, 5 * GIB, 2560 * MIB),
        (2, 7, 5 * GIB, 4 * GIB),
        (1, 6, 4 * GIB, 0),
        (1, 1005, 3 * GIB, 0),
    ]
    text = output("report", "plan.json")
    assert "at execution step 1005 of training step 2" in text
    assert [row.split()[-2] for row in table(text, "Peak of each training step")[1:]] == ["2", "1"]


def test_step_picks_one_training_step():
    answer = report("--step", 1, write("plan.json", PLAN))
    assert pick(answer["devices"].values(), *WHERE) == [(4 * GIB, 1, 6)]
    assert pick(answer["devices"]["cuda:0"]["at_peak"], "function") == ["logits"]
    assert pick(answer["execution_steps"], "execution_step") == [6, 1005]


def test_options_that_cannot_be_answered():
    assert "no training step 3" in refusal("report", "--step", 3, write("plan.json", PLAN))
    assert "--at needs memory over time" in refusal("report", "--at", 0, "plan.json")
    assert "--step needs" in refusal("report", "--step", 1, mprof_log([1]))


def test_label_tells_the_host_from_a_gpu():
    events = [*PLAN, *plan_row(3, 1, {"tokens": (0, 700)}), label(3, "device_0_CPU (weights)")]
    assert peaks(report(write("plan.json", events))) == {"cuda:0": 5 * GIB, "cpu": 700}


def as_written(events):
    lines = (json.dumps(event, separators=(",", ":")) for event in events)
    return "[\n" + ",\n".join(lines) + "\n]\n"


def test_thousands_separators_change_nothing():
    events = [*PLAN, *plan_row(2000, 1, {"shape 1,024": (0, 6 * GIB)})]
    plain = report(write("plan.json", as_written(events)))
    text = re.sub(r'(?<=":)-?\d{4,}', lambda match: f"{int(match[0]):,}", as_written(events))
    assert '"tid":1,005,"ts":-10,000,000,000' in text
    assert report(write("plan.json", text)) == plain
    assert pick(plain["devices"]["cuda:0"]["at_peak"], "function") == ["shape 1,024"]


@pytest.mark.parametrize("nan", ["nan", "-nan"])
def test_empty_row_with_a_share_that_is_no_number(nan):
    args = {"used_percent": "@", "total_bytes": 0, "used_bytes": 0, "bytes for pattern": 0}
    empty = {"ph": "X", "pid": 1, "tid": 0, "ts": 0, "dur": 0, "name": "Summary", "args": args}
    answer = report(write("plan.json", as_written([empty, *PLAN]).replace('"@"', nan)))
    assert pick(answer["execution_steps"], "total_bytes")[::4] == [5 * GIB, 0]
