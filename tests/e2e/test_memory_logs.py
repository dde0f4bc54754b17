"""Logs of nvidia-smi and mprof, PyTorch's memory timelines, and tensor reports."""

import json

import pytest
from harness import MIB, only
from samples import (
    mprof_log,
    output,
    peaks,
    pick,
    refusal,
    report,
    rss_log,
    smi_log,
    table,
    warned_report,
    write,
)

HEADER = "timestamp, name, index, memory.used [MiB], memory.total [MiB]"
ROWS = [
    "2026/02/28 23:59:59.500, NVIDIA A100, 0, 1129 MiB, 81920 MiB",
    "2026/02/28 23:59:59.500, NVIDIA A100, 1, 700 MiB, 40960 MiB",
    "2026/03/01 00:00:01.750, NVIDIA A100, 0, 900 MiB, 81920 MiB",
    "2026/03/01 00:00:01.750, NVIDIA A100, 1, 2500 MiB, 40960 MiB",
]


def test_gpus_interleave_by_index():
    devices = report(smi_log(HEADER, *ROWS))["devices"]
    assert list(devices) == ["cuda:0", "cuda:1"]
    assert pick(devices.values(), "peak_bytes", "peak_at_s", "limit_bytes") == [
        (1129 * MIB, 0, 81920 * MIB),
        (2500 * MIB, 2.25, 40960 * MIB),
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: [", ".join(line.split(", ")[::-1]) for line in lines],
        lambda lines: [line.replace(" MiB", "") for line in lines],
        lambda lines: [line.replace(", ", ",") for line in lines],
        lambda lines: [line.replace(", ", ";") for line in lines],
        lambda lines: ['"' + line.replace(", ", '","') + '"' for line in lines],
        lambda lines: [*lines[:3], "", HEADER, *lines[3:]],
    ],
    ids=["order", "nounits", "tight", "semicolons", "quoted", "second header"],
)
def test_other_layouts_of_the_same_log(change):
    assert report(smi_log(*change([HEADER, *ROWS]))) == report(smi_log(HEADER, *ROWS))


def test_reading_that_is_not_available_is_no_fall_to_zero():
    rows = [f"2026/03/01 10:00:0{i}.000, {used}" for i, used in enumerate([900, "[N/A]", 950])]
    answer = report(smi_log("timestamp, memory.used [MiB]", *rows))
    assert answer["devices"]["cuda:0"]["timeline"] == [[0, 900 * MIB], [2, 950 * MIB]]
    assert answer["spikes"] == []


def test_log_without_times_has_none():
    answer = report(smi_log("memory.free [MiB], memory.used [MiB]", "9 MiB, 3 MiB", "5 MiB, 7 MiB"))
    assert pick(answer["devices"].values(), "peak_bytes", "peak_at_s") == [(7 * MIB, None)]
    assert pick(answer["spikes"], "growth_bytes", "at_s") == [(4 * MIB, None)]
    assert "duration_s" not in answer


def test_log_without_a_header_needs_its_columns():
    assert "--columns" in refusal("report", smi_log(*ROWS))
    columns = "timestamp,name,index,memory.used,memory.total"
    assert report("--columns", columns, "gpus.csv") == report(smi_log(HEADER, *ROWS))
    bare = smi_log("1, 30", "0, 20")
    assert peaks(report("--columns", "index,memory.used", bare)) == {
        "cuda:1": 30 * MIB,
        "cuda:0": 20 * MIB,
    }


def test_command_that_started_the_log_is_no_header():
    command = "+ nvidia-smi --query-gpu=index,memory.used --format=csv,noheader"
    assert "--columns" in refusal("report", smi_log(command, "0, 20 MiB", "1, 30 MiB"))
    assert report(smi_log(command, HEADER, *ROWS)) == report(smi_log(HEADER, *ROWS))


def test_message_among_the_rows_is_named_and_passed_over():
    path = smi_log(HEADER, "Unable to determine the device handle", *ROWS)
    answer, warnings = warned_report(path)
    assert peaks(answer) == {"cuda:0": 1129 * MIB, "cuda:1": 2500 * MIB}
    assert f"gpus.csv: byte {len(HEADER) + 1}:" in warnings


@pytest.mark.parametrize("unit", [" MiB", ""])
def test_row_cut_in_its_last_number_gives_no_false_limit(unit):
    text = "\n".join([HEADER, *ROWS]).replace(" MiB", unit).removesuffix("60" + unit)
    answer, warnings = warned_report(write("gpus.csv", text))
    assert answer["devices"]["cuda:1"]["limit_bytes"] == 40960 * MIB
    assert answer["findings"] == []
    assert "cut short" in warnings


def test_row_cut_in_its_reading_gives_no_false_fall():
    text = "timestamp, memory.used [MiB]\n2026/03/01 10:00:00, 1129 MiB\n2026/03/01 10:00:01, 11"
    answer, _ = warned_report(write("gpus.csv", text))
    assert answer["devices"]["cuda:0"]["timeline"] == [[0, 1129 * MIB]]


def test_last_row_needs_no_line_end():
    assert report(write("gpus.csv", "\n".join([HEADER, *ROWS]))) == report(smi_log(HEADER, *ROWS))


MPROF = """CMDLINE /usr/bin/python train.py --epochs 3
MEM 10.500000 1700000000.1000
CHLD 0 900.000000 1700000000.1000
MEM 200.250000 1700000001.6000
CHLD 0 40.000000 1700000001.6000
CHLD 1 70.000000 1700000001.6000
MEM 50.000000 1700000003.1000
FUNC train.load 10.500000 1700000001.0000 999.000000 1700000002.0000 0
"""


def test_mprof_peak_is_of_the_mem_lines_only():
    answer = report(write("job.dat", MPROF))
    assert (answer["command"], answer["duration_s"]) == ("/usr/bin/python train.py --epochs 3", 3)
    assert pick(answer["devices"].values(), "peak_bytes", "peak_at_s") == [(200.25 * MIB, 1.5)]
    assert pick(answer["child_peaks"], "name", "bytes") == [("0", 900 * MIB), ("1", 70 * MIB)]
    assert pick(answer["spikes"], "growth_bytes", "checkpoint") == [(189.75 * MIB, "train.load")]


@pytest.mark.parametrize("tail", ["ME", "MEM 99", "MEM 999.000000 17000"])
def test_mprof_line_that_was_cut_is_dropped(tail):
    answer, warnings = warned_report(write("job.dat", MPROF + tail))
    assert (peaks(answer), answer["duration_s"]) == ({"cpu": 200.25 * MIB}, 3)
    assert f"byte {len(MPROF)}: the file is cut short" in warnings


def test_shortened_timeline_keeps_one_brief_spike():
    answer = report(mprof_log([500 if i == 12345 else 100 + i % 7 for i in range(30000)]))
    timeline = answer["devices"]["cpu"]["timeline"]
    assert len(timeline) < 10000
    assert [12345, 500 * MIB] in timeline
    assert pick(answer["spikes"], "at_s") == [12345]


def test_at_gives_the_last_level_before_it():
    assert report("--at", 1.9, mprof_log([10, 30, 20]))["devices"]["cpu"]["at"]["bytes"] == 30 * MIB
    assert "past the end" in refusal("report", "--at", 2.1, "job.dat")


def test_timeline_of_levels_peaks_at_the_largest_row_sum():
    times = [1_780_000_000_000_000 + 500_000 * i for i in range(3)]
    sizes = [
        [0, 100, 0, 0, 0, 600, 0, 0, 0],
        [0, 100, 200, 0, 0, 150, 300, 0, 7],
        [0, 100, 200, 400, 0, 0, 0, 0, 0],
    ]
    total = report(write("levels.json", [times, sizes]))["devices"]["total"]
    assert total["timeline"] == [[0, 700], [0.5, 757], [1, 700]]
    assert pick(total["at_peak"], "function", "bytes") == [
        ("gradient", 300),
        ("optimizer state", 200),
        ("activation", 150),
        ("parameter", 100),
        ("unknown category", 7),
    ]


def test_timeline_with_four_times_is_not_taken_for_raw_rows():
    sizes = [[0, level, 0, 0, 0, 0, 0, 0, 0] for level in (5, 9, 7, 6)]
    assert peaks(report(write("levels.json", [[1, 2, 3, 4], sizes]))) == {"total": 9}


NOW_NS = 1_780_000_000_123_456_789
RAW = [
    [-1, 1, 1000, 0],
    [-1, 1, 40, 2],
    [NOW_NS, 2, 500, 3],
    [NOW_NS + 1, 3, -500, 3],
    [NOW_NS + 1, 3, 500, 4],
    [NOW_NS + 3000, 2, 60, 5],
    [NOW_NS + 7000, 4, -500, 4],
]


def test_raw_timeline_peaks_at_the_largest_running_sum():
    answer = report(write("raw.json", RAW))
    total = answer["devices"]["total"]
    assert (total["peak_bytes"], total["peak_at_s"]) == (1600, 3e-6)
    assert pick(total["at_peak"], "function", "bytes") == [
        ("parameter", 1000),
        ("activation", 500),
        ("gradient", 60),
        ("input", 40),
    ]
    # Neither what was there at the start nor a new version is growth.
    assert pick(answer["spikes"], "growth_bytes") == [500]
    assert table(output("report", "raw.json"), "Spikes")[0] == "At Growth Device Level Category"


def test_raw_timeline_that_was_cut():
    answer, _ = warned_report(write("raw.json", json.dumps(RAW).partition(", 60")[0] + ", 6"))
    assert peaks(answer) == {"total": 1540}


def old_block(size, tag, device, age_s):
    made = {"secs_since_epoch": 1780000000, "nanos_since_epoch": 5}
    allocation = {"id": 1, "size": size, "tag": tag, "device": device, "timestamp": made}
    return {"allocation": allocation, "age_seconds": age_s}


TENSORS = {
    "current_memory_bytes": 70 * MIB,
    "peak_memory_bytes": 200 * MIB,
    "total_allocations": 2,
    "total_deallocations": 1,
    "memory_by_device": {'"Cpu"': 6 * MIB, '"Cuda(1)"': 64 * MIB},
    "memory_by_tag": {"batch": 6 * MIB, "weights": 64 * MIB},
    "patterns": {
        "size_distribution": {"1-10KB": 5, "100MB+": 2},
        "common_sizes": [[2048, 5], [1 << 27, 2]],
        "avg_size": 38349385,
        "median_size": 2048,
        "total_allocations": 7,
        "total_deallocations": 4,
    },
    "potential_leaks": [old_block(9, None, "Cpu", 61), old_block(64, "weights", "Cuda(1)", 300.5)],
}


def test_tensor_report_by_tag_and_device():
    answer = report(write("tensors.json", TENSORS))
    assert peaks(answer) == {"total": 200 * MIB}
    assert answer["devices"]["total"]["end"]["bytes"] == 70 * MIB
    assert "at_peak" not in answer["devices"]["total"]  # The tags are of the end.
    assert pick(answer["by_device"], "name", "bytes") == [("cuda:1", 64 * MIB), ("cpu", 6 * MIB)]
    assert pick(answer["by_tag"], "name", "bytes") == [("weights", 64 * MIB), ("batch", 6 * MIB)]
    assert table(output("report", "tensors.json"), "Held at the end, by tag")[1].endswith("weights")


def test_tensor_counts_come_from_the_patterns():
    patterns = report(write("tensors.json", TENSORS))["patterns"]
    assert (patterns["allocations"], patterns["frees"], patterns["median_bytes"]) == (7, 4, 2048)
    assert pick(patterns["common_sizes"], "bytes", "count") == [(2048, 5), (1 << 27, 2)]
    assert pick(patterns["buckets"], "count") == [0, 5, 0, 0, 0, 0, 2]
    assert "patterns" not in report(write("tensors.json", TENSORS | {"patterns": None}))


def test_old_tensors_are_listed_but_not_called_leaks():
    answer = report(write("tensors.json", TENSORS))
    assert pick(answer["old_blocks"], "tag", "device", "bytes", "age_s") == [
        ("weights", "cuda:1", 64, 300.5),
        (None, "cpu", 9, 61),
    ]
    assert answer["findings"] == []
    assert "leaks" not in answer
    assert only(answer["inputs"])["format"] == "torsh"


def test_clocks_going_back_an_hour_keep_readings_in_order():
    times = ["01:59:58", "01:59:59", "01:00:00", "01:00:01"]
    rows = [f"2026/11/01 {time}.000, {mib} MiB" for mib, time in enumerate(times, 1)]
    timeline = report(smi_log("timestamp, memory.used [MiB]", *rows))["devices"]["cuda:0"][
        "timeline"
    ]
    assert timeline == [[second, (second + 1) << 20] for second in range(4)]


def test_log_without_any_usable_time_is_refused():
    assert "number of seconds" in refusal("report", rss_log([("2026-03-01T10:00:00", 500)]))
