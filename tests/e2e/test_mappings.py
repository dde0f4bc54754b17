"""Mappings are ranges of pages, which can shrink, move and stay untouched."""

from pathlib import Path

import pytest
from harness import GIB, MIB, about, about_job, holds, only, profile, profile_script, tagged


@pytest.fixture
def mappings(build):
    return build("mappings.c", "mappings")


@pytest.mark.pitfall("a partly unmapped range")
def test_unmapping_the_middle_leaves_both_ends(mappings):
    report = profile(mappings, "unmap_middle")
    assert report.resident("middle") == about(300)
    left = only(tagged(report.root["at_end"], "middle"))
    assert (left["bytes"], left["resident_bytes"]) == (200 * MIB, about(200))


@pytest.mark.pitfall("a mapping that moves")
def test_mapping_that_grows_and_moves(mappings):
    report = profile(mappings, "grow")
    assert report.peak == about(300, within=2)
    assert report.resident("before") + report.resident("grown") == about(300)
    assert sum(site["bytes"] for site in report.root["at_end"]) == about(0)


def test_mapping_over_another_replaces_it(mappings):
    report = profile(mappings, "replace")
    left = [only(tagged(report.root["at_end"], tag))["bytes"] for tag in ("replaced", "fixed")]
    assert left == [60 * MIB, 40 * MIB]
    assert report.peak == about(100, within=2)


@pytest.mark.pitfall("addresses that are not memory")
def test_reserved_addresses_are_not_memory(mappings):
    report = profile(mappings, "reserve", until=holds("reserved", 10))
    site = report.site("reserved")
    assert (site["bytes"], site["resident_bytes"]) == (4 * GIB, about(10, within=4))  # Huge pages.
    assert report.peak == about(11, within=4)


@pytest.mark.pitfall("addresses that are not memory")
def test_mapped_file_is_beside_the_peak():
    Path("weights").write_bytes(b"w" * (100 * MIB))
    source = """
        import mmap, sys
        with open("weights") as file:
            weights = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        assert weights.find(b"x") == -1
        block = b"x" * (40 << 20)  # @hold
        sys.stdin.read()
    """
    report = profile_script(source, until=holds("hold", 40))
    assert report.peak == about_job(40)
    assert report.cpu["file_backed_bytes"] == about_job(100)


def test_pages_that_were_only_read_are_not_memory():
    source = """
        import mmap, sys
        zeros = mmap.mmap(-1, 200 << 20, mmap.MAP_PRIVATE)  # @zeros
        assert not any(zeros[:: mmap.PAGESIZE])
        block = b"x" * (40 << 20)  # @hold
        sys.stdin.read()
    """
    report = profile_script(source, until=holds("hold", 40))
    assert (report.site("zeros")["bytes"], report.resident("zeros")) == (200 * MIB, about(0))
