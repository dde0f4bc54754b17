"""A damaged capture gives all that is intact, with a warning; other input is refused."""

import struct
from pathlib import Path

import pytest
from harness import (
    CAPTURE,
    PYTHON,
    Report,
    about,
    chunks,
    holds,
    peakline,
    profile,
    script,
    text_report,
)


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    """The bytes of a capture whose block was saved before the closing summary."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("recording"))
        job = script('import sys\nblock = b"x" * (64 << 20)  # @hold\nsys.stdin.read()')
        profile(PYTHON, job, until=holds("hold", 64))
        return Path(CAPTURE).read_bytes()


def read_damaged(contents):
    Path(CAPTURE).write_bytes(contents)
    report = Report()
    assert report.damage
    assert f"warning: {CAPTURE}: byte {report.damage[0]['offset']}: " in report.warnings
    assert text_report()
    return report


def flipped(capture, offset):
    return capture[:offset] + bytes([capture[offset] ^ 0x40]) + capture[offset + 1 :]


def test_cut_anywhere(capture):
    near_chunks = {
        offset + step for offset, _ in chunks(capture) for step in (-1, 0, 1, 39, 40, 41)
    }
    spread = range(1, len(capture), len(capture) // 40)
    for length in sorted({7, 8, 12, len(capture) - 1, *near_chunks, *spread}):
        assert read_damaged(capture[:length]).damage[0]["offset"] <= length


def test_cut_summary_leaves_the_history(capture):
    assert read_damaged(capture[:-1]).resident("hold") == about(64)


def test_flipped_byte_in_the_file_header(capture):
    for offset in range(16):
        assert read_damaged(flipped(capture, offset)).resident("hold") == about(64)


def test_flipped_byte_in_any_chunk(capture):
    *_, (summary, _) = chunks(capture)
    for start, body in chunks(capture):
        for offset in *range(start, start + 40, 4), start + 40 + len(body) // 2:
            report = read_damaged(flipped(capture, offset))
            assert report.damage[0]["offset"] == start
            if start != summary:
                assert report.resident("hold") == about(64)


def test_newer_version_is_named(capture):
    Path(CAPTURE).write_bytes(capture[:8] + struct.pack("<ii", 77, ~77) + capture[16:])
    result = peakline("report", CAPTURE)
    assert (result.returncode, result.stdout) == (2, "")
    assert "version 77 is newer" in result.stderr


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("prose", "not in a known format"),
        ("empty", "it is empty"),
        ("missing", "No such file or directory"),
    ],
)
def test_unreadable_input(name, reason):
    Path("prose").write_text("This is not a profile of anything.\n")
    Path("empty").touch()
    result = peakline("report", name)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"peakline: {name}: {reason}")
