"""Allocations that fail are recorded with their size and line."""

from harness import GIB, MIB, about, only, profile, profile_script, tag_of, tagged, text_report

TOO_MUCH = 1 << 60


def test_each_kind_of_refusal_is_listed_once(build):
    report = profile(build("refused.cpp", "refused"))
    refusals = sorted((tag_of(site), site["bytes"], site["count"]) for site in report["refused"])
    assert refusals == [
        ("calloc", TOO_MUCH + 2, 1),
        ("malloc", TOO_MUCH + 1, 1),
        ("mmap", TOO_MUCH, 1),
        ("new", TOO_MUCH + 4, 1),
        ("realloc", TOO_MUCH + 3, 1),
    ]
    assert report["findings"] == []  # The job got over them.
    assert "Allocations that failed" in text_report()


def test_failed_realloc_keeps_the_block(build):
    at_end = profile(build("refused.cpp", "refused")).root["at_end"]
    assert only(tagged(at_end, "kept"))["bytes"] == 32 * MIB
    assert only(tagged(at_end, "after"))["bytes"] == 16 * MIB


def test_memory_error_that_ends_the_job_is_a_finding():
    report = profile_script("block = bytes(1 << 60)  # @refused", status=1)
    assert report.stderr.endswith("MemoryError\n")
    refusal = only(report["refused"])
    assert (tag_of(refusal), refusal["device"]) == ("refused", "cpu")
    assert refusal["bytes"] == about(GIB * 1024)
    assert only(report.titles).startswith("job.py:1 was refused")
