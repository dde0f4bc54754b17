"""What someone new to peakline meets: slips in commands, and reports that could mislead."""

from pathlib import Path

import pytest
from harness import (
    CAPTURE,
    MIB,
    PYTHON,
    WITH_PACKAGE,
    Report,
    about,
    not_sanitized,
    only,
    peakline,
    profile,
    profile_script,
    script,
    tag_of,
    tagged,
    text_report,
)
from samples import table


@pytest.mark.parametrize(
    ("words", "status", "hint"),
    [
        (["train.py"], 2, "peakline run -- python train.py"),
        (["python3", "train.py"], 2, "peakline run -- python train.py"),
        (["train.peak"], 2, "peakline report FILE"),
        (["run", "train.py"], 127, "name the interpreter"),
        (["run", "./train.py"], 126, "name the interpreter"),
        (["run", "-m", "train"], 2, "python -m MODULE"),
        (["run", "python train.py"], 127, "unquoted"),
        (["run", "SEED=1", "true"], 127, "put variables first"),
        (["run", "--html", "true"], 2, "run the job first"),
        (["run", "-o", "train.html", "true"], 2, "run the job first"),
        (["report", "--json", "train.peak"], 2, "--format"),
    ],
)
def test_a_slip_gets_a_hint(words, status, hint):
    script("print('ran')", "train.py")
    result = peakline(*words)
    assert (result.returncode, result.stdout) == (status, "")
    assert hint in only(result.stderr.splitlines()[1:])
    assert not [*Path().glob("*.peak"), *Path().glob("*.html")]


def test_help_takes_a_command():
    assert peakline("help", "check").stdout == peakline("check", "--help").stdout


def test_at_takes_the_moments_that_diff_does():
    job = script("""
        import peakline, time
        data = b"d" * (40 << 20)  # @data
        time.sleep(0.1)
        peakline.mark("loaded")
        time.sleep(0.1)
        del data
        result = b"r" * (80 << 20)  # @result
        time.sleep(0.3)
    """)
    profile(PYTHON, job, env=WITH_PACKAGE)
    for moment, tag, mib in [("loaded", "data", 40), ("end", "result", 80)]:
        largest = Report("--at", moment).cpu["at"]["sites"][0]
        assert (tag_of(largest), largest["bytes"]) == (tag, about(mib))
    assert text_report("--at", "peak") == text_report()
    assert "its checkpoints are loaded" in peakline("report", "--at", "load", CAPTURE).stderr
    assert "a pipe cannot" in peakline("report", "--at", "loaded", "-").stderr


# The turns follow the clock, so that a busy machine does not bend the growth.
TURNS = """
    import time
    def turns():
        start = time.monotonic()
        for turn in range(130):
            time.sleep(max(0, start + turn / 97 - time.monotonic()))  # Out of step with ticks.
            yield turn
"""


def test_a_leak_is_found_though_a_rest_follows_the_main_loop():
    report = profile_script(f"""{TURNS}
    history, cache = [], []
    for turn in turns():
        for _ in range(100): batch = b"b" * (100 << 10), sum(range(2000))
        history.append(b"h" * (256 << 10))  # @leak
        if turn < 70: cache.append(b"c" * (256 << 10))
    time.sleep(1)
    """)
    assert tag_of(only(report["leaks"])) == "leak"
    assert "for as long as the job's main loop ran" in only(report["findings"])["evidence"]
    assert peakline("check", CAPTURE, "--max-leak-rate=1MiB/s").returncode == 1


def test_a_leak_is_found_though_it_is_freed_shortly_before_the_end():
    report = profile_script(f"""{TURNS}
    def main():
        history = []
        for _ in turns():
            sum(range(200_000))
            history.append(b"h" * (256 << 10))  # @leak
    start = time.monotonic()
    main()
    time.sleep((time.monotonic() - start) / 6)
    """)
    assert tag_of(only(report["leaks"])) == "leak"


def test_steps_tell_a_leak_from_loading_before_a_rest():
    job = script(f"""{TURNS}
    import peakline
    weights = [b"w" * (256 << 10) for _ in turns()]
    history = []
    for _ in turns():
        with peakline.step("train"):
            history.append(b"h" * (256 << 10))  # @leak
    time.sleep(0.8)
    """)
    report = profile(PYTHON, job, env=WITH_PACKAGE)
    assert tag_of(only(report["leaks"])) == "leak"


def test_data_that_is_read_until_shortly_before_the_end_is_no_leak():
    Path("shard").write_bytes(b"s" * (256 << 10))
    report = profile_script(f"""{TURNS}
    shards, history, start = [], [], time.monotonic()
    for _ in turns():
        shards.append(open("shard", "rb").read())
        history.append(b"h" * (256 << 10))  # @leak
    time.sleep((time.monotonic() - start) / 8)
    """)
    assert tag_of(only(report["leaks"])) == "leak"


@not_sanitized
def test_slack_is_explained():
    report = profile_script("""
        blocks, pins = [], []
        for _ in range(6000):
            blocks.append(b"b" * (100 << 10))
            pins.append(bytes(1000))
        del blocks
        table = b"t" * (100 << 20)
    """)
    assert report.cpu["remainder"]["allocator_slack"] > 512 * MIB
    assert "MALLOC_MMAP_THRESHOLD_" in only(report["findings"])["advice"]
    assert "Allocator slack is memory that was freed" in text_report()


def test_a_block_that_is_filled_later_still_names_its_spike():
    report = profile_script("""
        import mmap, time
        block = mmap.mmap(-1, 200 << 20, mmap.MAP_PRIVATE)  # @block
        time.sleep(0.3)
        for offset in range(0, len(block), 4096): block[offset] = 1
        time.sleep(0.2)
    """)
    assert tagged((spike.get("site", {}) for spike in report["spikes"]), "block")
    text = text_report()
    assert any("job.py:2 block = mmap.mmap(" in row for row in table(text, "Spikes"))
    assert "Growth: " not in text


def test_idle_workers_do_not_slow_the_line_that_forked_them():
    report = profile_script("""
        import multiprocessing, time
        pool = multiprocessing.get_context("fork").Pool(3)  # @fork
        time.sleep(0.5)  # @rest
        pool.close()
        pool.join()
    """)
    assert report.line("fork")["wait_s"] < report.line("rest")["wait_s"]
