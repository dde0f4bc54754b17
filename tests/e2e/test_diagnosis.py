"""RSS logs, and the spikes, checkpoints, jumps and severity of any input."""

from pathlib import Path

import pytest
from harness import GIB, about, holds, only, profile_script, tag_of
from samples import mprof_log, output, peaks, pick, report, rss_log, table, warned_report, write


def chunk(number, rows):
    rows = [(1_780_000_000 + seconds, *rest) for seconds, *rest in rows]
    return rss_log(rows, f"log/memory_profile_partial_{number}.json")


def write_chunks():
    chunk(10, [(6, 19, "merge", 9), (7, 18)])
    chunk(2, [(2, 11.5, "load", 2), (3, 16), (4, 14, "solve", 6), (5, 15)])
    chunk(1, [(0, 10, "start", 1), (1, 12), (2, 11.5, "load", 2)])
    return "log"


def test_each_chunk_in_numeric_order():
    answer = report(write_chunks())
    keys = "start_s", "end_s", "samples", "start_bytes", "end_bytes", "growth_bytes"
    assert pick(pick(answer["inputs"], "chunk"), *keys) == [
        (0, 2, 3, 10 * GIB, 11.5 * GIB, 1.5 * GIB),
        (2, 5, 4, 11.5 * GIB, 15 * GIB, 3.5 * GIB),
        (6, 7, 2, 19 * GIB, 18 * GIB, -GIB),
    ]
    assert peaks(answer) == {"cpu": 19 * GIB, "cuda:0": 9 * GIB}
    assert pick(answer["runs"], "name") == ["log"]


def test_spikes_with_their_checkpoint_and_both_levels():
    spikes = [spike for spike in report(write_chunks())["spikes"] if spike["device"] == "cpu"]
    assert pick(spikes, "at_s", "growth_bytes", "checkpoint", "bytes") == [
        (3, 4.5 * GIB, "load", {"cpu": 16 * GIB}),  # That sample has no VRAM.
        (6, 4 * GIB, "merge", {"cpu": 19 * GIB, "cuda:0": 9 * GIB}),  # Between two files.
    ]


def test_checkpoints_count_once_where_chunks_overlap():
    answer = report(write_chunks())
    assert pick(answer["checkpoints"], "name", "at_s", "bytes") == [
        ("start", 0, {"cpu": 10 * GIB, "cuda:0": GIB}),
        ("load", 2, {"cpu": 11.5 * GIB, "cuda:0": 2 * GIB}),
        ("solve", 4, {"cpu": 14 * GIB, "cuda:0": 6 * GIB}),
        ("merge", 6, {"cpu": 19 * GIB, "cuda:0": 9 * GIB}),
    ]
    assert pick(answer["jumps"], "from", "to", "growth_bytes") == [
        ("load", "solve", 2.5 * GIB),
        ("solve", "merge", 5 * GIB),
    ]


def test_text_has_every_table():
    text = output("report", write_chunks())
    assert table(text, "Files")[3].endswith("-1.00 GiB 19.0 GiB memory_profile_partial_10.json")
    assert table(text, "Checkpoints")[2].endswith("11.5 GiB 2.00 GiB load")
    assert table(text, "Jumps between checkpoints")[2] == "5.00 GiB solve merge"
    assert table(text, "Spikes")[-1].endswith("4.00 GiB cpu 19.0 GiB 9.00 GiB merge")
    assert table(text, "Places with the most spikes")[1] == "1 4.50 GiB load"


def test_shortened_text_keeps_the_end_of_the_log_and_its_largest_jumps():
    for number, level in enumerate([1, 4, 7, 10, 19, 22, 29]):
        chunk(number, [(number, level, f"c{number}")])
    text = output("report", "--top", 3, "log")
    names = [row.rpartition("GiB ")[2] for row in table(text, "Checkpoints")[1:]]
    assert names == ["c0", "(4 more)", "c5", "c6"]
    assert table(text, "Files")[2] == "(4 more)"
    assert table(text, "Files")[-1].endswith("partial_6.json")
    assert table(text, "Largest jumps between checkpoints")[1:] == [
        "9.00 GiB c3 c4",
        "7.00 GiB c5 c6",
        "3.00 GiB c0 c1",
        "3 more",
    ]


def test_samples_are_sorted_stably_and_two_checkpoints_may_share_a_time():
    chunk(10, [(1, 3, "third"), (1, 99, "second")])
    chunk(9, [(2, 4, "last"), (1, 2, "second"), (0, 1, "first")])
    answer = report("log")
    assert pick(answer["checkpoints"], "name") == ["first", "second", "third", "last"]
    assert peaks(answer) == {"cpu": 4 * GIB}


def test_thresholds_of_an_rss_log_must_be_exceeded():
    path = rss_log([(0, 1, "a"), (1, 3, "b"), (2, 6, "c"), (3, 9.25, "d"), (4, 2, "e")])
    answer = report(path)
    assert (pick(answer["spikes"], "at_s"), pick(answer["jumps"], "to")) == ([3], ["c", "d"])
    answer = report("--spike", "1.5GiB", "--jump", "3GiB", path)
    assert (pick(answer["spikes"], "at_s"), pick(answer["jumps"], "to")) == ([1, 2, 3], ["d"])


def test_other_inputs_use_a_tenth_of_the_peak_up_to_the_same_thresholds():
    assert pick(report(mprof_log([700, 800, 901, 1000]))["spikes"], "at_s") == [2]
    assert pick(report(mprof_log([90000, 93072, 96145]))["spikes"], "at_s") == [2]
    calls = "".join(
        f"FUNC f{i} 0 {1_700_000_000 + i}.3 0 {1_700_000_000 + i}.4\n" for i in range(4)
    )
    path = write("job.dat", Path(mprof_log([700, 800, 901, 1000])).read_text() + calls)
    assert pick(report(path)["jumps"], "from", "to") == [("f1", "f2")]


def test_three_places_with_the_most_spikes():
    rows = []
    for name, rises in {"a": [90], "b": [4, 4], "c": [4, 4, 4], "d": [5, 5]}.items():
        rows.append((len(rows), 1, name))
        for rise in rises:
            rows += [(len(rows), 1 + rise), (len(rows) + 1, 1)]
    assert pick(report(rss_log(rows))["spike_places"], "checkpoint", "count", "growth_bytes") == [
        ("c", 3, 12 * GIB),
        ("d", 2, 10 * GIB),
        ("b", 2, 8 * GIB),
    ]


def test_sample_without_rss_is_neither_zero_nor_the_one_before():
    answer = report(rss_log([(0, 50, "a"), (1, None, "b", 2), (2, 51, "c")]))
    assert (answer["spikes"], answer["jumps"]) == ([], [])
    assert answer["checkpoints"][1]["bytes"] == {"cuda:0": 2 * GIB}


def test_chunk_that_was_cut_keeps_its_complete_samples():
    path = Path(write_chunks(), "memory_profile_partial_10.json")
    write(path, path.read_text().partition('"rss_gb": 18')[0] + '"rss_gb": 180')
    answer, warnings = warned_report("log")
    assert peaks(answer)["cpu"] == 19 * GIB
    assert "partial_10.json" in only(warnings.splitlines())


def test_sample_without_a_time_is_left_out():
    answer, _ = warned_report(rss_log([(0, 1), (None, 80), (2, 2)]))
    assert peaks(answer) == {"cpu": 2 * GIB}


@pytest.mark.parametrize(
    ("gib", "limit", "severity"),
    [
        (200, None, "moderate"),
        (200.5, None, "high"),
        (400, None, "high"),
        (400.5, None, "critical"),
        (500, "1TiB", "moderate"),
        (8.9, "10GiB", "moderate"),
        (9.1, "10GiB", "high"),
        (9.6, "10GiB", "critical"),
        (9.1, "10GB", "critical"),
    ],
)
def test_severity(gib, limit, severity):
    options = ("--limit", limit) if limit else ()
    assert report(*options, rss_log([(0, gib)]))["severity"] == severity


def test_limit_is_the_hosts_unless_it_names_a_device():
    path = rss_log([(0, 10, None, 79)])
    answer = report("--limit", "64GiB", path)
    assert pick(answer["devices"].values(), "limit_bytes") == [64 * GIB, None]
    assert answer["severity"] == "moderate"
    answer = report("--limit", "64GiB", "--limit", "cuda:0=80GiB", path)
    assert pick(answer["devices"].values(), "limit_bytes") == [64 * GIB, 80 * GIB]
    assert answer["severity"] == "critical"


def test_spike_in_a_capture_names_its_line():
    source = """
        import sys, time
        time.sleep(0.3)
        block = b"x" * (200 << 20)  # @block
        sys.stdin.read()
    """
    recording = profile_script(source, until=holds("block", 200))
    spikes = [spike for spike in recording["spikes"] if tag_of(spike.get("site", {})) == "block"]
    assert sum(pick(spikes, "growth_bytes")) == about(200, within=25)  # A busy machine splits it.
    assert all(spike["growth_bytes"] > recording.peak // 10 for spike in recording["spikes"])
    assert tag_of(recording["spike_places"][0]["site"]) == "block"
    assert report("--spike", "300MiB", "job.peak")["spikes"] == []
