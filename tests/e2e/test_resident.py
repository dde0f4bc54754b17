"""The peak is what was in RAM, and each line is charged its share of that."""

import tempfile
from pathlib import Path

import pytest
from harness import MIB, about, about_job, holds, only, profile_script


def test_spike_too_short_for_polling():
    report = profile_script("""
        before = b"x" * (20 << 20)  # @before
        len(b"x" * (24 << 20))  # @spike
        after = b"x" * (8 << 20)  # @after
    """)
    assert [report.resident(tag) for tag in ("before", "spike", "after")] == [
        about(20),
        about(24),
        0,
    ]
    assert max(size for _, size in report.cpu["timeline"]) == report.peak


def test_last_of_a_climb_is_not_first_seen_after_its_release():
    report = profile_script("""
        import time
        size = 300
        rows = [b"x" * size for _ in range(60_000)]  # @rows
        arenas_in_use = rows[::500]
        time.sleep(0.1)
        len(bytes(2 << 20))  # Its release has the level read.
        last = [b"x" * size for _ in range(2000)]
        for i in range(len(rows)): rows[i] = None
        time.sleep(0.2)
    """)
    assert report.resident("rows") == about(19.5, within=1.5)


def test_peak_is_not_the_sum_of_all_requests():
    report = profile_script("""
        for _ in range(10):
            len(b"x" * (50 << 20))  # @loop
    """)
    assert report.peak == about_job(50)
    assert report.allocated("loop") == about(500)


def test_untouched_pages_are_requested_but_not_resident():
    source = """
        import numpy, sys
        untouched = numpy.empty(1 << 30, "u1")  # @untouched
        only_read = numpy.zeros(200 << 20, "u1")  # @only_read
        only_read.max()
        half = numpy.zeros(200 << 20, "u1")  # @half
        half[: 100 << 20] = 1
        sys.stdin.read()
    """
    report = profile_script(source, until=holds("half", 100))
    sites = [report.site(tag) for tag in ("untouched", "only_read", "half")]
    assert [site["bytes"] for site in sites] == [about(1024), about(200), about(200)]
    # A huge page at either end can add 2 MiB.
    assert [site["resident_bytes"] for site in sites] == [about(mib, 4) for mib in (0, 0, 100)]


def test_pages_copied_after_a_fork_are_charged_to_the_allocating_line():
    source = """
        import ctypes, os, sys
        table = ctypes.create_string_buffer(100 << 20)  # @table
        ctypes.memset(table, 1, 100 << 20)
        for _ in range(2):
            if not os.fork():
                ctypes.memset(table, 2, 60 << 20)
                sys.stdin.read()
                os._exit(0)
        os.wait(), os.wait()
    """
    report = profile_script(source, until=holds("table", 218))
    site = report.site("table")
    assert site["bytes"] == about(100)
    assert (site["resident_bytes"], site["cow_bytes"]) == (about(220, 4), about(120, 4))
    assert report.peak == about_job(220)
    assert only(report.titles).startswith("Forked workers copied")


@pytest.mark.parametrize("ending", ["os._exit(0)", "os.execlp('true', 'true')"])
def test_pages_copied_just_before_a_child_ends(ending):
    report = profile_script(f"""
        import ctypes, os
        table = ctypes.create_string_buffer(100 << 20)  # @table
        ctypes.memset(table, 1, 100 << 20)
        if not os.fork():
            ctypes.memset(table, 2, 60 << 20)
            {ending}
        os.wait()
    """)
    assert report.peak == about_job(160)


def test_block_that_the_parent_freed_lives_on_in_its_children():
    source = """
        import os, sys
        shared = b"x" * (100 << 20)  # @shared
        for _ in range(2):
            if not os.fork():
                sys.stdin.read()
                os._exit(0)
        del shared
        later = b"y" * (50 << 20)  # @later
        os.wait(), os.wait()
    """
    report = profile_script(
        source, until=lambda report: holds("later", 50)(report) and holds("shared", 100)(report)
    )
    assert report.peak == about_job(150)
    assert (report.resident("shared"), report.site("shared")["cow_bytes"]) == (about(100), about(0))


def test_shared_anonymous_mapping_counts_once():
    source = """
        import mmap, os, sys
        shared = mmap.mmap(-1, 80 << 20)  # @shared
        def write():
            for _ in range(80):
                shared.write(b"x" * (1 << 20))
        pid = os.fork()
        write()
        sys.stdin.read()
        os.wait() if pid else os._exit(0)
    """
    report = profile_script(source, until=holds("shared", 80))
    assert report.resident("shared") == about(80)
    assert report.peak == about_job(80)


@pytest.fixture
def shm_path():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder, "batch")


def test_tmpfs_file_that_is_never_mapped(shm_path):
    source = f"""
        import sys
        with open({str(shm_path)!r}, "wb") as file:  # @file
            for _ in range(40):
                file.write(b"x" * (1 << 20))
        sys.stdin.read()
    """
    report = profile_script(source, until=holds("file", 40))
    assert report.resident("file") == about(40)
    assert report.peak == about_job(40)


def test_deleted_tmpfs_file_stops_counting(shm_path):
    source = f"""
        import os, sys
        with open({str(shm_path)!r}, "wb") as file:  # @file
            for _ in range(40):
                file.write(b"x" * (1 << 20))
        os.unlink(file.name)
        block = b"x" * (60 << 20)  # @later
        sys.stdin.read()
    """
    report = profile_script(source, until=holds("later", 60))
    assert report.peak == about_job(60)


@pytest.mark.parametrize(("old", "new"), [("partial", "done"), ("partial/weights", "weights")])
def test_tmpfs_file_still_counts_after_a_rename(shm_path, old, new):
    source = f"""
        import os, sys
        os.chdir({str(shm_path.parent)!r})
        os.mkdir("partial")
        with open("partial/weights", "wb") as file:  # @file
            for _ in range(40):
                file.write(b"x" * (1 << 20))
        os.rename({old!r}, {new!r})
        block = b"x" * (60 << 20)  # @later
        sys.stdin.read()
    """
    report = profile_script(source, until=holds("later", 60))
    assert (report.resident("file"), report.resident("later")) == (about(40), about(60))
    assert report.peak == about_job(100)


def test_hundreds_of_tmpfs_files_all_count(shm_path):
    source = f"""
        import sys
        for number in range(640):
            with open({str(shm_path)!r} + str(number), "wb") as file:  # @files
                file.write(b"x" * (64 << 10))
        sys.stdin.read()
    """
    report = profile_script(source, until=lambda report: report.resident("files") >= 40 * MIB)
    assert report.resident("files") == about(40, within=0.05)  # Less than one file.
    assert report.peak == about_job(40)


def test_tmpfs_file_from_before_the_job_is_not_its_own(shm_path):
    shm_path.write_bytes(b"x" * (40 * MIB))
    source = f"""
        import sys
        file = open({str(shm_path)!r}, "r+b")
        block = b"x" * (20 << 20)  # @hold
        sys.stdin.read()
    """
    assert profile_script(source, until=holds("hold", 20)).peak == about_job(20)


def test_memfd_held_only_by_a_duplicate():
    source = """
        import os, sys
        fd = os.memfd_create("batch")  # @memfd
        duplicate = os.dup(fd)
        os.close(fd)
        for _ in range(80):
            os.write(duplicate, b"x" * (1 << 20))
        block = b"x" * (20 << 20)  # @later
        sys.stdin.read()
    """
    report = profile_script(
        source, until=lambda report: holds("memfd", 80)(report) and holds("later", 20)(report)
    )
    assert report.resident("memfd") == about(80)
    assert report.peak == about_job(100)


def test_pages_given_back_with_madvise():
    source = """
        import mmap, sys
        pool = mmap.mmap(-1, 100 << 20, mmap.MAP_PRIVATE)  # @pool
        for _ in range(100):
            pool.write(b"x" * (1 << 20))
        pool.madvise(mmap.MADV_DONTNEED, 0, 80 << 20)
        later = b"x" * (120 << 20)  # @later
        sys.stdin.read()
    """
    report = profile_script(source, until=holds("later", 120))
    assert (report.resident("pool"), report.resident("later")) == (about(20), about(120))
    assert report.peak == about_job(140)


def test_spike_in_a_forked_worker():
    report = profile_script("""
        import os
        block = b"x" * (60 << 20)  # @parent
        if not os.fork():
            len(b"x" * (40 << 20))  # @spike
            os._exit(0)
        os.wait()
    """)
    assert (report.resident("parent"), report.resident("spike")) == (about(60), about(40))
    assert report.peak == about_job(100)


def test_static_data_of_many_spawned_workers_is_named(build):
    worker = build("static_data.c", "worker")
    source = f"""
        import subprocess
        for worker in [subprocess.Popen({worker!r}) for _ in range(16)]:
            worker.wait()
    """
    report = profile_script(
        source,
        until=lambda report: (
            report.peak >= 512 * MIB and report["duration_s"] > report.cpu["peak_at_s"] + 1
        ),
    )
    # Surveys are urgent until all but a fiftieth of the peak is explained.
    assert report.cpu["remainder"]["static_data"] == pytest.approx(512 * MIB, abs=report.peak / 50)
