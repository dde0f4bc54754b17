"""Traces that are cut short or are not quite JSON."""

import gzip
import json

import pytest
from harness import only
from samples import pick, refusal, report, span, step, training, warned_report, write

EVENTS = [span("first", 0, 3000), step("@", 4000, 2000), span("last", 7000, 1000)]
TEXT = json.dumps({"traceEvents": EVENTS, "distributedInfo": {"rank": 2}}).encode()
SECOND_EVENT = TEXT.index(b'{"ph": "X", "cat": "user')


def named(name):
    return write("trace.json", TEXT.replace(b"@", name))


@pytest.mark.parametrize(
    "name",
    [
        'load "batch" file',
        'one " quote',
        'ends in a "quote"',
        'config {"lr": 1, "steps": [2]}',
        'pair "a", "b"',
        '{"a": "b", "name": "c", "args": 1}',
        '[{"a": 1}, {"name": "b"}]',
        "two\nlines",
        "tab\tand\x01byte",
    ],
)
@pytest.mark.pitfall("a trace that is not quite JSON")
def test_name_that_was_not_escaped_is_kept_whole(name):
    answer, warnings = warned_report(named(name.encode()))
    assert pick(answer["annotations"], "name", "total_ms") == [(name, 2)]
    assert pick(answer["operators"], "name") == ["first", "last"]
    assert pick(answer["runs"], "rank") == [2]
    assert pick(answer["inputs"], "events") == [3]
    assert pick(answer["inputs"][0]["damage"], "offset", "count") == [(SECOND_EVENT, 1)]
    assert f"trace.json: byte {SECOND_EVENT}: " in warnings


@pytest.mark.parametrize("name", [b"a\xff\xfeb", b"a\x00b", b"a\xe2\x82b"])
@pytest.mark.pitfall("a trace that is not quite JSON")
def test_stray_bytes_in_a_name_lose_no_event(name):
    answer, _ = warned_report(named(name))
    assert pick(answer["annotations"], "total_ms") == [2]
    assert only(answer["annotations"])["name"].endswith("b")
    assert pick(answer["inputs"][0]["damage"], "offset", "count") == [(SECOND_EVENT, 1)]
    assert pick(answer["operators"], "name") == ["first", "last"]


def test_escapes_are_no_damage():
    answer = report(named(rb"say \"\u00e9\ud83d\ude00\" c:\\"))
    assert pick(answer["annotations"], "name") == ['say "é😀" c:\\']


def test_damage_of_one_kind_is_one_warning_with_a_count():
    text = json.dumps([step("@", 10 * i, 5) for i in range(40)]).replace("@", 'a "b" c')
    answer, warnings = warned_report(write("trace.json", text))
    assert pick(answer["inputs"][0]["damage"], "offset", "count") == [(1, 40)]
    assert "40 times" in only(warnings.splitlines())
    assert pick(answer["annotations"], "count") == [40]


@pytest.mark.pitfall("a trace that is not quite JSON")
def test_cut_at_any_byte_keeps_the_complete_events():
    events = [json.dumps(event) for event in training([11, 22])]
    text = '{"traceEvents": [' + ", ".join(events) + '], "traceName": "x"}'
    ends = [text.index(event) + len(event) for event in events]
    cuts = range(text.index("[") + 1, len(text))
    answer, _ = warned_report(*(write(f"cuts/{cut}", text[:cut]) for cut in cuts))
    complete = [sum(end <= cut for end in ends) for cut in cuts]
    assert pick(answer["inputs"], "events") == complete
    assert pick(answer["runs"], "steps_total_ms") == [[None, 11, 33][count] for count in complete]
    assert all("cut short" in only(each["damage"])["what"] for each in answer["inputs"])
    for cut, count, each in zip(cuts, complete, answer["inputs"], strict=True):
        damage = only(each["damage"])
        assert [0, *ends][count] <= damage["offset"] <= cut
        assert damage["count"] == 1


def test_tail_of_zeros_left_by_a_crash():
    answer, _ = warned_report(write("trace.json", TEXT[: SECOND_EVENT + 30] + bytes(5000)))
    assert pick(answer["operators"], "name") == ["first"]
    assert pick(answer["inputs"][0]["damage"], "offset") == [SECOND_EVENT]


def test_broken_event_in_the_middle_costs_only_itself():
    text = TEXT.replace(b'"cat": "user_annotation"', b"?? lost ??")
    answer, warnings = warned_report(write("trace.json", text))
    assert pick(answer["operators"], "name") == ["first", "last"]
    assert pick(answer["inputs"], "events") == [2]
    assert "left out" in warnings


def test_metadata_that_is_not_json_costs_no_event():
    answer, warnings = warned_report(write("trace.json", b'{"note": my run, ' + TEXT[1:]))
    assert pick(answer["inputs"], "events") == [3]
    assert "metadata" in warnings


def test_cut_gzip_gives_what_it_holds():
    packed = gzip.compress(TEXT, compresslevel=0)  # Stored as it is.
    answer, warnings = warned_report(write("trace.gz", packed[: packed.index(b'"last"')]))
    assert pick(answer["inputs"], "events") == [2]
    assert "trace.gz" in warnings


def test_gzip_with_a_wrong_checksum_is_read_with_a_warning():
    packed = bytearray(gzip.compress(TEXT))
    packed[-6] ^= 1
    answer, _ = warned_report(write("trace.gz", bytes(packed)))
    assert pick(answer["inputs"], "events") == [3]


def test_repair_leaves_the_file_alone(tmp_path):
    warned_report(named(b'a "b" c'))
    assert only(tmp_path.iterdir()).read_bytes() == TEXT.replace(b"@", b'a "b" c')


def test_events_that_are_no_list_are_refused():
    assert "no list of traceEvents" in refusal("report", write("trace.json", {"traceEvents": 7}))
