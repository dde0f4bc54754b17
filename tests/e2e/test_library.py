"""libpeakline in C and C++ programs: installed, on its own, and under `peakline run`."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import (
    CHECKOUT,
    MIB,
    PEAKLINE,
    Report,
    about,
    execute,
    not_sanitized,
    only,
    peakline,
    profile,
    text_report,
)

BUILD = PEAKLINE.parents[1]
EXAMPLE = CHECKOUT / "examples/kv_cache.c"
PRINTED = "weights: 16 MiB at the peak\nkv: 48 MiB at the peak\n"
LINKING = [f"-I{CHECKOUT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lpeakline"]
if os.environ.get("PEAKLINE_SANITIZED"):
    LINKING.append("-fsanitize=address,undefined")


def succeed(*command, **options):
    result = execute(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def in_mib(rows):
    keys = "at_peak_bytes", "most_bytes", "bytes"
    return {row["name"]: tuple(row[key] / MIB for key in keys) for row in rows}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("installed")
    command = "cmake", "--install", BUILD, "--prefix", folder / "first"
    subprocess.run(command, check=True, capture_output=True)
    return (folder / "first").rename(folder / "moved")


def assert_example(report):
    assert in_mib(report["by_tag"]) == {"kv": (48, 48, 0), "weights": (16, 16, 16)}
    assert in_mib(report["by_device"]) == {"cpu": (64, 64, 16)}
    assert [checkpoint["name"] for checkpoint in report["checkpoints"]] == ["load", "serve", "done"]
    jumps = {(jump["from"], jump["to"]): jump["growth_bytes"] for jump in report["jumps"]}
    assert jumps[("serve", "done")] == about(48, within=8)
    steps = [(step["number"], step["phase"], step["size"]) for step in report["steps"]]
    assert steps == [(number, "decode", 32) for number in range(48)]


def test_a_program_on_its_own_exports_a_capture(build):
    assert succeed(build(str(EXAMPLE), "example", *LINKING), "job.peak") == PRINTED
    report = Report()
    assert_example(report)
    assert report.damage == []
    assert {site["function"]: site["bytes"] / MIB for site in report.sites} == {
        "kv": 48,
        "weights": 16,
    }
    assert [step["peak_bytes"] / MIB for step in report["steps"]] == list(range(17, 65))
    assert report["patterns"]["common_sizes"][0] == {"bytes": MIB, "count": 48}
    assert Path("job.peak").stat().st_mode & 0o777 == 0o600
    assert re.search(r"48.0 MiB +48.0 MiB +0 B +kv", text_report())


@not_sanitized
def test_under_run_blocks_are_not_counted_on_top_of_their_pool(build):
    report = profile(build(str(EXAMPLE), "example", *LINKING))
    assert report.stdout == PRINTED
    assert_example(report)
    assert list(report["devices"]) == ["cpu"]
    assert report.peak == about(64, within=3)
    assert "malloc" in report.sites[0]["source"]
    assert report.sites[0]["resident_bytes"] == about(64)
    assert sum(line.get("allocated_bytes", 0) for line in report["lines"]) == about(64, within=2)


def test_pools_are_exact_after_a_fork_a_flood_and_a_kill(build):
    report = profile(build("pools.cpp", "pools", *LINKING), status=-signal.SIGKILL)
    tags = in_mib(report["by_tag"])
    assert tags["weights"] == (100, 100, 100)
    assert tags["spike"] == (900, 900, 0)
    assert tags["kv"][2] == 1000 / 1024
    assert (tags["child"][1], tags["passing"][1:]) == (7, (3, 0))
    assert report["dropped_records"] == 0
    step = only(report["steps"])
    assert (step["name"], step["phase"], "duration_ms" in step) == ("last", "prefill", False)


@not_sanitized
def test_a_malloc_that_tracks_does_not_deadlock_on_the_profilers_own_calls(build):
    assert succeed(build("tracking_malloc.c", "tracking", *LINKING)) == "reentered, 1000 bytes\n"


@not_sanitized
@pytest.mark.parametrize("kind", ["shared", "static", "all static"])
def test_the_example_builds_with_pkg_config(prefix, kind):
    options = [] if kind == "shared" else ["--static"]
    search = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    flags = succeed("pkg-config", *options, "--cflags", "--libs", "peakline", env=search)
    if kind == "static":
        flags = flags.replace("-lpeakline", "-l:libpeakline.a")
    strict = "-std=c99", "-pedantic-errors", "-Wall", "-Wextra", "-Werror"
    if kind == "all static":  # No agent can be loaded into such a program.
        succeed("cc", "-static", EXAMPLE, *flags.split(), "-o", "example")
        assert succeed("./example") == PRINTED
        return
    succeed("cc", *strict, EXAMPLE, *flags.split(), "-o", "example")
    search = {"LD_LIBRARY_PATH": f"{prefix}/lib"} if kind == "shared" else {}
    succeed(prefix / "bin/peakline", "run", "-qo", "job.peak", "./example", env=search)
    assert_example(Report())


@not_sanitized
def test_the_example_builds_with_cmake(prefix):
    shutil.copy(EXAMPLE, "example.c")
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.20)
        project(example C)
        find_package(peakline 0.1 REQUIRED)
        foreach(kind peakline static)
          add_executable(${kind} example.c)
          target_link_libraries(${kind} peakline::${kind})
        endforeach()
    """)
    succeed("cmake", "-G", "Ninja", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    succeed("cmake", "--build", "out")
    assert succeed("out/peakline") == succeed("out/static") == PRINTED


@not_sanitized
@pytest.mark.parametrize("library", ["-D lib/libpeakline.so", "-g lib/libpeakline.a"])
def test_the_library_shows_only_its_own_names(prefix, library):
    names = succeed("nm", "--defined-only", "-j", *library.split(), cwd=prefix).split()
    declared = re.findall(r"\b(peakline_\w+)\(", (prefix / "include/peakline.h").read_text())
    assert set(names) == set(declared) - {"peakline_stack_reader"} | {"peakline_annotator_1"}


def complete(prefix, *words):
    program = """
        . "$0/share/bash-completion/completions/peakline"
        COMP_WORDS=(peakline "$@") COMP_CWORD=$#
        _peakline peakline "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """
    return succeed("bash", "-c", program, prefix, *words).split()


def test_the_man_page_and_completions_have_every_option(prefix):
    page = (prefix / "share/man/man1/peakline.1").read_text().replace("\\-", "-")
    zsh = (prefix / "share/zsh/site-functions/_peakline").read_text()
    fish = (prefix / "share/fish/vendor_completions.d/peakline.fish").read_text()
    commands = re.findall(r"^  (\w+) ", peakline("--help").stdout, re.MULTILINE)
    assert {"run", "report", "steps"} <= set(commands) <= set(complete(prefix, ""))
    for command in commands:
        usage = peakline(command, "--help").stdout
        options = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", usage, re.MULTILINE))
        assert set(complete(prefix, command, "-")) == options | {"--help"}
        for option in options:
            assert option in page.partition(f".SS {command}\n")[2].partition(".SS")[0]
            assert f"'*{option}[" in zsh.partition(f"\n{command})")[2].partition(";;")[0]
            assert f"_from {command}' -l {option[2:]} " in fish
    assert complete(prefix, "report", "--format", "j") == ["json"]
    assert "uname" in complete(prefix, "run", "-o", "x.peak", "--", "unam")


OUTLIVING = r"""
#include <peakline.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_t first;
static char *volatile block;

static void *outlive(void *unused) {
    pthread_join(first, NULL);
    peakline_mark("before");
    block = memset(malloc(64 << 20), 1, 64 << 20);
    peakline_mark("after");
    exit(peakline_export_capture(peakline_global(), "own.peak"));
}

int main(void) {
    pthread_t other;
    first = pthread_self();
    peakline_global();
    pthread_create(&other, NULL, outlive, NULL);
    pthread_exit(NULL);
}
"""


@not_sanitized
def test_marks_read_the_ram_after_the_first_thread_has_ended():
    Path("outliving.c").write_text(OUTLIVING)
    succeed("cc", "-pthread", "-o", "outliving", "outliving.c", *LINKING)
    recording = profile("./outliving")
    own = json.loads(peakline("report", "--format", "json", "own.peak").stdout)
    assert only(recording["jumps"])["growth_bytes"] == about(64, within=4)
    assert only(own["jumps"])["growth_bytes"] == about(64, within=4)
