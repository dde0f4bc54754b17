"""The agent leaves the dynamic loader and the job's own allocator as they were."""

from ctypes.util import find_library
from pathlib import Path

import pytest
from harness import (
    AGENT,
    MIB,
    PYTHON,
    Report,
    about,
    about_job,
    assert_same_as_bare,
    execute,
    holds,
    not_sanitized,
    only,
    profile,
    profile_script,
    recorded,
    tagged,
)

ALLOCATORS = ["jemalloc", "tcmalloc_minimal", "mimalloc"]
CALLS = ["malloc", "calloc", "realloc", "aligned_alloc", "memalign", "posix_memalign"]
CALLS += ["new", "new_array", "new_nothrow", "new_aligned"]


@pytest.mark.pitfall("blocks older than the agent")
def test_blocks_from_before_the_agent_started(build):
    program = build("hold.c", "hold", "-Wl,--no-as-needed", build("early.c", "libearly.so"))
    assert profile(program).stdout == "held\ncontents survive 0\n"


@pytest.mark.pitfall("dlopen's search path")
def test_dlopen_searches_the_callers_runpath(build):
    Path("sub").mkdir()
    build("plugin.c", "sub/libinner.so")
    opener = build("opener.c", "libopener.so", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/sub")
    code = f"import ctypes; print(ctypes.CDLL({opener!r}).open_inner())"
    assert assert_same_as_bare(PYTHON, "-c", code).stdout == "1\n"


@pytest.mark.pitfall("an unloaded library")
def test_unloaded_library_keeps_its_names(build):
    build("plugin.c", "libfirst.so", "-g0", "-DFUNCTION=first")
    build("plugin.c", "libother.so", "-g0", "-DFUNCTION=other")
    report = profile_script("""
        import _ctypes, ctypes
        def address(function): return ctypes.cast(function, ctypes.c_void_p).value
        library = ctypes.CDLL("./libfirst.so")
        first = address(library.first)
        library.first(48 << 20)
        _ctypes.dlclose(library._handle)
        library = ctypes.CDLL("./libother.so")
        library.other(32 << 20)
        print(address(library.other) == first)
    """)
    assert report.stdout == "True\n"
    sizes = {site["stack"][0]["function"]: site["bytes"] for site in report.sites[:2]}
    assert sizes == {"first": about(48), "other": about(32)}


def assert_each_call_counted_once(*command, glibc_mib, **options):
    def all_held(report):
        return report.peak >= 160 * MIB

    report = profile(*command, until=all_held, **options)
    assert int(report.stdout) == glibc_mib
    assert {call: report.allocated(call) for call in CALLS} == dict.fromkeys(CALLS, about(16))
    assert {call: report.resident(call) for call in CALLS} == dict.fromkeys(CALLS, about(16))
    assert report.peak == about_job(160)
    left = [site for call in CALLS for site in tagged(report.root["at_end"], call)]
    assert sum(site["bytes"] for site in left) == about(0)


def test_glibc_allocator(build):
    assert_each_call_counted_once(build("allocators.cpp", "allocators"), glibc_mib=160)


@pytest.mark.parametrize("order", ["{allocator}:{agent}", "{agent}:{allocator}"])
@pytest.mark.parametrize("name", ALLOCATORS)
@pytest.mark.pitfall("another allocator")
def test_allocator_preloaded_inside_the_job(build, name, order):
    preload = order.format(allocator=find_library(name), agent=AGENT)
    program = build("allocators.cpp", "allocators")
    assert_each_call_counted_once("env", f"LD_PRELOAD={preload}", program, glibc_mib=0)


@not_sanitized
@pytest.mark.parametrize("name", ALLOCATORS)
@pytest.mark.pitfall("another allocator")
def test_allocator_preloaded_into_peakline(build, name):
    program = build("allocators.cpp", "allocators")
    assert_each_call_counted_once(program, env={"LD_PRELOAD": find_library(name)}, glibc_mib=0)


@pytest.mark.parametrize("name", ALLOCATORS)
def test_allocator_linked_into_the_program(build, name):
    program = build("allocators.cpp", "allocators", f"-l:{find_library(name)}")
    assert_each_call_counted_once(program, glibc_mib=0)


@pytest.mark.parametrize(
    "flags", ["-fsanitize=address", "-fsanitize=address -static-libasan", "-fsanitize=thread"]
)
def test_sanitized_job_runs_and_its_bug_is_still_found(build, flags):
    program = build("sanitized.c", "sanitized", *flags.split())
    result = assert_same_as_bare(program)
    assert (result.returncode, result.stdout, result.stderr) == (0, "0\n", "")
    assert Report().peak >= 32 * MIB

    options = dict.fromkeys(["ASAN_OPTIONS", "TSAN_OPTIONS"], "log_path=found:exitcode=23")
    assert execute(*recorded(program, "faulty"), env=options).returncode == 23
    assert "heap-use-after-free" in only(Path().glob("found.*")).read_text()


@pytest.mark.parametrize("flags", [[], ["-DOWN_POOL"]], ids=["posix_memalign", "own_pool"])
def test_tensors_count_once(build, flags):
    # Without debug information, as in a wheel.
    build("tensor.cpp", "libtensor.so", "-g0", build("c10.cpp", "libc10.so", "-g0", *flags))
    source = """
        import ctypes, sys
        torch = ctypes.CDLL("./libtensor.so", ctypes.RTLD_LOCAL)
        torch.tensor_create.restype = ctypes.c_void_p
        first = torch.tensor_create(64 << 20)  # @first
        second = torch.tensor_create(32 << 20)  # @second
        sys.stdin.read()
        torch.tensor_destroy(ctypes.c_void_p(second))
    """
    report = profile_script(source, until=holds("second", 32))
    assert report.resident("first") == about(64)
    assert report.site("second")["bytes"] == about(32)
    assert report.allocated("second") == about(32)
    assert report.peak == about_job(96)
    at_end = report.root["at_end"]
    assert only(tagged(at_end, "first"))["resident_bytes"] == about(64)
    assert sum(site["bytes"] for site in tagged(at_end, "second")) == about(0)


@pytest.mark.pitfall("reused descriptors")
def test_job_closes_descriptors_it_did_not_open():
    report = profile_script("""
        import os
        os.closerange(2, 65536)
        files = [open(f"data{number}", "w") for number in range(20)]
        block = b"x" * (80 << 20)  # @hold
        for file in files:
            file.write("the job's own")
            file.close()
    """)
    assert [path.read_text() for path in Path().glob("data*")] == ["the job's own"] * 20
    assert report.resident("hold") == about(80)
