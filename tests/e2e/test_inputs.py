"""What holds for every format: compression, folders, standard input, and bad input."""

import gzip
import json
import os
import re
import select
import struct
from pathlib import Path

import pytest
from harness import MIB, PEAKLINE, Process, Terminal, eventually, only, peakline
from samples import (
    memory,
    mprof_log,
    one_of_each,
    output,
    peaks,
    pick,
    refusal,
    report,
    rss_log,
    scalene_line,
    scalene_profile,
    span,
    step,
    trace,
    training,
    warned_report,
    write,
)


def zstd(data, block_bytes=50):
    """A frame of raw blocks."""
    frame = struct.pack("<IBB", 0xFD2FB528, 0, 0x58)
    for start in range(0, len(data), block_bytes):
        block = data[start : start + block_bytes]
        is_last = start + block_bytes >= len(data)
        frame += (len(block) << 3 | is_last).to_bytes(3, "little") + block
    return frame


def relaid(**layout):
    def change(data):
        return json.dumps(json.loads(data), **layout).encode() if data[0] in b"[{" else data

    return change


def with_objects(hook):
    def change(data):
        return json.dumps(json.loads(data, object_hook=hook)).encode() if data[0] in b"[{" else data

    return change


def add_unknown_keys(members):
    is_map = {"job.py", "weights"} & members.keys()
    return members if is_map else {"later": {"name": ['"}]', {"ts": 1.5e3}], "x": None}} | members


FORMS = {
    "gzip": gzip.compress,
    "gzip members": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
    "zstd": zstd,
    "zstd frames": lambda data: zstd(data[:9]) + zstd(data[9:]),
    "gzip twice": lambda data: gzip.compress(gzip.compress(data)),
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "mark inside gzip": lambda data: gzip.compress(b"\xef\xbb\xbf" + data),
    "crlf": lambda data: relaid(indent=1)(data).replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n\n" + data + b"\n\n",
    "compact": relaid(separators=(",", ":")),
    "spacious": relaid(indent="\t", separators=(" , ", " : ")),
    "sorted keys": relaid(sort_keys=True),
    "reversed keys": with_objects(lambda members: dict(reversed(members.items()))),
    "unknown keys": with_objects(add_unknown_keys),
}


def test_formats_are_recognised_by_content():
    for name, (path, expected) in one_of_each().items():
        os.rename(path, "misnamed.pickle")
        answer = report("misnamed.pickle")
        assert (only(answer["inputs"])["format"], peaks(answer)) == (name, expected)


@pytest.mark.parametrize("form", FORMS)
def test_form_changes_nothing(form):
    paths = [path for path, _ in one_of_each().values()]
    plain = report(*paths)
    for path in paths:
        write(path, FORMS[form](Path(path).read_bytes()))
    assert report(*paths) == plain


def test_standard_input_from_a_pipe():
    for name, (path, expected) in one_of_each().items():
        answer = report("-", text=Path(path).read_text())
        assert (pick(answer["inputs"], "path", "format"), peaks(answer)) == (
            [("-", name)],
            expected,
        )


def test_compressed_standard_input_beside_a_file():
    write("packed", zstd(Path(trace(training([2, 3]))).read_bytes()))
    with open("packed") as packed:
        answer = report("-", trace(training([7])), stdin=packed)
    assert pick(answer["runs"], "steps_total_ms") == [5, 7]


def test_cut_zstd_gives_what_it_holds():
    text = Path(mprof_log([10, 30, 90])).read_bytes()
    answer, _ = warned_report(write("job.zst", zstd(text, 10)[:-35]))
    assert peaks(answer) == {"cpu": 30 * MIB}


def test_folder_is_read_in_numeric_order_and_each_file_once():
    for rank in 10, 2:
        trace([memory(0, rank, rank)], f"job/inner/rank{rank}.json")
    write("job/.hidden", "no trace")
    os.symlink("..", "job/inner/loop")
    os.mkfifo("job/pipe")
    answer = report("job", "job/inner/rank2.json")
    assert pick(answer["runs"], "name") == ["rank2.json", "rank10.json"]
    assert peaks(answer) == {"rank2.json/cuda:0": 2, "rank10.json/cuda:0": 10}


def test_logs_of_different_jobs_stay_apart():
    rss_log([(0, 1)], "a/memory_profile_partial_0.json")
    rss_log([(1, 9)], "b/memory_profile_partial_1.json")
    answer = report("a", "b")
    assert (list(peaks(answer)), answer["spikes"]) == (["a/cpu", "b/cpu"], [])


def test_unreadable_files_are_named_and_the_rest_reported():
    os.mkdir("void")
    bad = [write("notes.txt", "hello"), "absent.json", write("empty.json", ""), "void"]
    answer, warnings = warned_report(*bad[:2], mprof_log([30]), *bad[2:])
    assert peaks(answer) == {"cpu": 30 * MIB}
    assert pick(answer["unreadable"], "path") == bad
    assert re.findall(r"skipped (\S+):", warnings) == bad
    assert re.findall(r"peakline: (\S+):", refusal("report", *bad)) == bad


@pytest.mark.parametrize("content", ["hello", '{"a": [1]}', '[{"a": 1}]', b"\x89PNG\r\n\x1a\n\0"])
def test_unknown_format_lists_the_known_ones(content):
    message = refusal("report", write("mystery", content))
    assert "mystery: not in a known format" in message
    assert all(name in message for name in [*one_of_each(), "cuda-snapshot", "step-traces"])


def test_utf16_is_refused_with_a_remedy():
    text = Path(mprof_log([1])).read_text()
    assert "iconv" in refusal("report", write("job.dat", text.encode("utf-16")))


HOLDERS = {
    "event": '{"traceEvents": [{"ph": "X", "name": "a", "ts": 0, "dur": 1, "args": {"x": @}}]}',
    "metadata": '{"x": @, "traceEvents": [{"ph": "X", "name": "a", "ts": 0, "dur": 1}]}',
    "log": '{"timeline": [{"timestamp": 0, "rss_gb": 1, "checkpoint": "a", "x": @}]}',
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_limit_on_nesting(holder):
    def nested(depth):
        return write("deep.json", HOLDERS[holder].replace("@", "[" * depth + "]" * depth))

    assert pick(report(nested(990))["inputs"], "events") == [1]
    assert "limit of 1000 levels" in refusal("report", nested(1_000_000))


@pytest.mark.parametrize("holder", ["event", "log"])
def test_limit_on_the_length_of_a_string(holder):
    before, after = HOLDERS[holder].replace("@", "0").encode().split(b'"a"')
    megabyte = gzip.compress(b"a" * MIB)

    def named(mib):
        parts = gzip.compress(before + b'"'), megabyte * mib, gzip.compress(b'"' + after)
        return write("long.gz", b"".join(parts))

    assert pick(report(named(1))["inputs"], "events") == [1]
    assert "limit of 64 MiB" in refusal("report", named(200))


def test_names_cannot_drive_the_terminal():
    name = "a\x1b[2J\x9b\x07\rz"
    paths = [
        trace([span(name, 0, 9), memory(1, 8, 8), step(f"step[A{name}]", 0, 9)], f"{name}.json"),
        rss_log([(0, 1, name), (1, 500)]),
        scalene_profile({name: {"lines": [scalene_line(1, name, 5)]}}, program=name),
        write(f"{name}.txt", "unreadable"),
    ]
    for command in ["report"], ["steps"], ["steps", "--format", "csv"]:
        result = peakline(*command, *paths)
        assert result.returncode == 0
        assert "[2J" in result.stdout
        assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", result.stdout + result.stderr)
    assert pick(report(paths[0])["operators"], "name") == [name]


@pytest.mark.parametrize(
    "options",
    [
        ("--spike", "3"),
        ("--jump", "-1GiB"),
        ("--limit", "lots"),
        ("--limit", "cuda:7=1GiB"),
        ("--step", "x"),
        ("--columns", "index"),
        ("--top", "0"),
    ],
)
def test_bad_option_is_named(options):
    assert options[0] in refusal("report", *options, mprof_log([1]))


def test_long_read_shows_progress_on_a_terminal_and_nowhere_else():
    first, gap = "[" + json.dumps(step("ProfilerStep#0", 0, 7000)), " " * 2 * MIB
    os.mkfifo("feed")
    with Process([PEAKLINE, "steps", "-"]) as piped:
        # A pipe holds less than the gap, so this read starts first; it also ends last.
        piped.stdin.write((first + gap).encode())
        with Terminal("sh", "-c", 'exec "$0" steps - < feed', PEAKLINE) as terminal:
            with open("feed", "w") as feed:
                feed.write(first)
                eventually(lambda: feed.write(gap) and select.select([terminal.fd], [], [], 0)[0])
                feed.write("]")
            shown = terminal.finish()
        result = piped.finish(gap + "]")
    assert re.match(r"(\rRead [\d.]+ \w+ *)+\r +\r\S", shown)
    assert "7.000 ms in all" in shown
    assert "7.000 ms in all" in result.stdout
    assert result.stderr == ""


def test_quick_read_shows_no_progress():
    with Terminal(PEAKLINE, "steps", trace(training([7])), env={"NO_COLOR": "1"}) as terminal:
        assert terminal.finish() == output("steps", "trace.json")
