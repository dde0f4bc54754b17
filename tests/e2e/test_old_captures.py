"""Every release opens captures of format version 1 whole. Never record these files again.

job.peak      Two ranks under a launcher. Rank 0 uses the doubles of a GPU; rank 1 raises.
              The capture holds their source.
reduced.peak  The same, from `export --format peak`.
pools.peak    A profiler's export, for the tables that a recording lacks.
"""

import json
from pathlib import Path

import pytest
from gpu_harness import check_books, uuid_of
from harness import CAPTURE, GIB, MIB, Report, only, peakline

FOLDER = Path(__file__).parent / "captures/v1"
LAST_CHANGES_OFFSET = 127310  # Until they were appended, a slot had the latest state.


def opened(name):
    report = check_books(Report(capture=FOLDER / name))
    assert (report.damage, report.warnings) == ([], "")
    return report


@pytest.fixture(scope="module", params=["job.peak", "reduced.peak"])
def job(request):
    return opened(request.param)


def at_line(rows, number):
    return only(
        row for row in rows if (row.get("file"), row.get("line")) == ("/srv/train.py", number)
    )


def pick(row, *keys):
    return tuple(row.get(key) for key in keys)


def test_run(job):
    assert pick(job, "command", "duration_s") == ("python3 launch.py", 13.595885)
    assert job["outcome"] == {"kind": "exited", "exit_code": 3}
    assert only(job["notices"]).startswith("/srv/gone.py could not be stored")


def test_processes_and_ranks(job):
    assert [
        pick(row, "pid", "parent", "rank", "peak_bytes", "cpu_s") for row in job["processes"]
    ] == [
        (16, 11, 1, 87083358, 0.512831),
        (15, 11, 0, 69250293, 0.90486),
        (11, 10, None, 4937766, 0.04892),
    ]
    assert pick(job.process(16)["exception"], "type", "line", "at_s") == (
        "ValueError",
        28,
        9.491445,
    )
    ranks = only(job["jobs"])
    assert (ranks["world_size"], *pick(ranks["first_death"], "rank", "host")) == (2, 1, "node")


def test_memory(job):
    assert pick(job.cpu, "peak_bytes", "limit_bytes", "limit_source") == (159161977, GIB, "cgroup")
    assert max(level for _, level in job.cpu["timeline"]) == job.peak
    site = at_line(job.sites, 7)
    assert pick(site, "resident_bytes", "count", "pids") == (100 * MIB + 66, 2, [15, 16])
    assert site["source"] == 'data = b"x" * ((40 + 20 * rank) << 20)'
    assert max(level for _, level in at_line(job["lines"], 17)["timeline"]) == 32 * MIB + 48
    assert at_line([spike["site"] for spike in job["spikes"] if spike["device"] == "cpu"], 7)
    assert job["patterns"]["allocations"] == 53498017
    for key, name in ("by_tag", "cache"), ("by_device", "cuda:0"):
        assert pick(only(job[key]), "name", "bytes") == (name, 16 * MIB)


def test_time(job):
    kinds = "python_s", "native_s", "system_s", "wait_s"
    assert pick(job["time"], *kinds) == (0.273355, 1.030411, 0.162845, 28.660104)
    assert at_line(job["lines"], 19)["python_s"] == 0.150391
    assert at_line(job["lines"], 21)["wait_s"] == 11.249706
    assert at_line(job["lines"], 17)["copied_bytes"] == 64 * MIB


def test_marks_and_steps(job):
    assert [mark["name"] for mark in job["checkpoints"]] == ["load", "load", "train", "train"]
    assert sorted(pick(step, "rank", "number", "phase", "size") for step in job["steps"]) == [
        (rank, number, "train", 32) for rank in (0, 1) for number in range(8)
    ]
    assert only(job["runs"])["steps_total_ms"] == 17149.898606


def test_gpu(job):
    assert pick(job.gpu, "peak_bytes", "limit_bytes", "uuid") == (1001 * MIB, 8 * GIB, uuid_of(0))
    assert at_line(job.gpu["at_peak"], 10)["bytes"] == 1000 * MIB
    assert job.gpu["balance"]["context_bytes"] == 300 * MIB
    assert job.gpu["used_timeline"][0] == [0.760131, 1300 * MIB]
    assert at_line(job["lines"], 20)["gpu_s"] == 1.394767
    refusal = at_line(job["refused"], 23)
    assert pick(refusal, "bytes", "recovered") == (20000 * MIB, True)
    assert at_line(refusal["held"]["sites"], 10)["bytes"] == 1000 * MIB


def test_compiled_modules():
    result = peakline("export", FOLDER / "job.peak", "--format", "scalene", "-o", "-")
    assert "import peakline" in json.loads(result.stdout)["files"]["/srv/train.py"]["imports"]


def test_history_and_slots():
    assert (
        at_line(Report("--at", "3", capture=FOLDER / "job.peak").cpu["at"]["sites"], 7)["count"]
        == 2
    )
    Path(CAPTURE).write_bytes((FOLDER / "job.peak").read_bytes()[:LAST_CHANGES_OFFSET])
    report = Report()
    assert (report["duration_s"], report.peak) == (13.58121, 159161977)
    assert "no closing summary" in only(report.damage)["what"]


def test_profilers_export():
    report = opened("pools.peak")
    assert pick(only(report["old_blocks"]), "tag", "device", "bytes") == (
        "cache",
        "cuda:0",
        16 * MIB,
    )
    assert [pick(tag, "name", "bytes", "most_bytes") for tag in report["by_tag"]] == [
        ("cache", 16 * MIB, 16 * MIB),
        ("scratch", 0, 4 * MIB),
    ]
    assert len(report["steps"]) == 1439
    phase = only(only(report["runs"])["phases"])
    assert pick(phase, "phase", "count", "total_ms") == ("decode", 20100, 24.485028)
