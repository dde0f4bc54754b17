"""peakline export to pprof, speedscope, folded stacks, Perfetto and CSV."""

import gzip
import json
import os
import random
import resource
import signal
from pathlib import Path

import pytest
from consumers import Timeline, export, folded, pprof, pprof_totals, rows, sheet, speedscope
from gpu_harness import profile_client, shows
from harness import (
    CAPTURE,
    GIB,
    MIB,
    PEAKLINE,
    PYTHON,
    WITH_PACKAGE,
    Terminal,
    about,
    holds,
    not_sanitized,
    only,
    peakline,
    profile,
    script,
)
from pytest import approx
from samples import (
    kernel,
    launch,
    memory,
    mprof_log,
    one_of_each,
    pick,
    python_call,
    refusal,
    report,
    rss_log,
    smi_log,
    span,
    step,
    step_file,
    trace,
    training,
    write,
)

STACK_FORMATS = ["pprof", "speedscope", "folded"]
FORMATS = [*STACK_FORMATS, "perfetto", "csv"]

JOB = """
    import os, signal, sys, time

    def fill():
        return b"x" * (80 << 20)  # @hold

    def burn():
        while time.process_time() < 0.4: sum(range(1000))

    if not (child := os.fork()):
        own = b"y" * (20 << 20)
        time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGKILL)
    os.waitpid(child, 0)
    data = fill()
    copy = bytearray(data)
    untouched = bytes(200 << 20)
    burn()
    time.sleep(0.2)
    sys.stdin.read()
    """


def record_job():
    return profile(PYTHON, script(JOB), until=holds("hold", 80))


def through(stacks, frame):
    return sum(weight for stack, weight in stacks.items() if frame in stack)


def test_stacks_of_a_capture_carry_every_measure():
    job = record_job()
    measures = speedscope(CAPTURE)
    totals = {name: stacks.total() for name, stacks in measures.items()}
    assert next(iter(measures)) == "resident"
    assert totals["resident"] == job.peak
    assert totals["requested"] == sum(site["bytes"] for site in job.sites)
    for name, key in ("allocated", "allocated_bytes"), ("copied", "copied_bytes"):
        assert totals[name] == sum(line[key] for line in job["lines"])
    for name in "cpu", "python", "native", "system", "wait":
        assert totals.get(name, 0) / 1e9 == approx(job["time"][f"{name}_s"], abs=1e-6)
    assert through(measures["resident"], "fill (job.py:4)") == about(80)
    assert through(measures["copied"], "<module> (job.py:15)") == about(80)
    assert through(measures["wait"], "<module> (job.py:18)") > 0.15e9
    assert through(measures["cpu"], "burn (job.py:7)") > 0
    assert through(measures["at_end"], "<module> (job.py:10)") == about(20)
    assert through(measures["allocated"], "<module> (job.py:16)") == about(200)
    assert through(measures["resident"], "<module> (job.py:16)") < MIB
    held = max(
        measures["allocated"].keys() & measures["resident"], key=lambda s: "fill (job.py:4)" in s
    )
    assert held.index("<module> (job.py:14)") < held.index("fill (job.py:4)")

    assert folded(CAPTURE).total() == job.peak
    assert through(folded("--measure", "cpu", CAPTURE), "burn (job.py:7)") == through(
        measures["cpu"], "burn (job.py:7)"
    )
    assert list(speedscope("--measure", "wait", CAPTURE)) == ["wait"]

    export("pprof", "-o", "job.pprof", CAPTURE)
    read = pprof_totals()
    assert {name.partition("/")[0]: total for name, total in read.items()} == totals
    assert {"resident/bytes", "cpu/nanoseconds", "allocations/count"} <= read.keys()
    assert "Type: resident" in pprof("-top")
    listing = pprof("-list", "^fill ").splitlines()
    assert only(line for line in listing if "@hold" in line).split()[1].startswith("80")
    assert all(
        str(process["pid"]) in pprof("-sample_index=at_end", "-tags")
        for process in job["processes"]
    )

    child = only(process for process in job["processes"] if process != job.root)
    own = speedscope("--pid", str(child["pid"]), CAPTURE)
    assert own["resident"].total() == child["peak_bytes"]
    assert through(own["allocated"], "<module> (job.py:10)") == about(20)
    assert through(own["allocated"], "fill (job.py:4)") == 0


def test_a_moment_and_a_limit_of_the_users_choice():
    blocks = [memory(1, 2 * MIB, address=1), memory(2_000_000, 8 * MIB, address=2)]
    path = trace([span("aten::empty", 0, 3_000_000), *blocks])
    assert folded("--measure=resident", path).total() == 10 * MIB
    assert folded("--at", "1", path).total() == 2 * MIB
    assert only(sheet("devices", "--limit", "1GiB", path))["limit_bytes"] == str(GIB)
    assert "--at is for" in refusal("export", "--format=perfetto", "--at=1", path)
    assert "no device" in refusal("export", "--format=csv", "--limit=cuda:7=1GiB", path)


def test_each_device_of_a_job_keeps_its_own_holders():
    Path("job").mkdir()
    for rank in 0, 1:
        events = [span("aten::empty", 0, 20), memory(10, (rank + 1) * MIB, address=1, device=rank)]
        trace(events, f"job/{rank}.json", distributedInfo={"rank": rank, "world_size": 2})
    totals = {name: stacks.total() for name, stacks in speedscope("job").items()}
    assert report("job")["jobs"]
    assert (totals["resident:cuda:0"], totals["resident:cuda:1"]) == (MIB, 2 * MIB)


def test_timeline_of_a_capture():
    job = record_job()
    timeline = Timeline(CAPTURE)
    whole = timeline.highs(timeline.group(CAPTURE))
    assert (whole["cpu"], whole["cpu limit"]) == (job.peak, job.cpu["limit_bytes"])
    assert only(high for name, high in whole.items() if name.endswith(" job.py:4")) == about(80)
    lives = {event["pid"]: event for event in timeline.of("process")}
    for process in job["processes"]:
        life = lives[process["pid"]]
        assert life["ts"] / 1e6 == approx(process["started_at_s"], abs=1e-6)
        assert (life["ts"] + life["dur"]) / 1e6 == approx(process["ended_at_s"], abs=1e-6)
        assert timeline.highs(process["pid"]) == {"cpu": process["peak_bytes"]}
        assert timeline.counters[process["pid"], "cpu"][-1][1] == 0
    child = only(process for process in job["processes"] if process != job.root)
    assert only(timeline.of("deaths"))["name"] == f"process {child['pid']} was killed by SIGKILL"
    assert only(timeline.of("peaks"))["args"]["bytes"] == job.peak
    growths = [event["args"]["growth_bytes"] for event in timeline.of("spikes")]
    assert growths == pick(job["spikes"], "growth_bytes")

    os.link(CAPTURE, "first.peak")
    write("again.peak", Path(CAPTURE).read_bytes())
    assert len(Timeline("first.peak", "again.peak").groups) == 2 * len(timeline.groups)


@not_sanitized
def test_a_step_that_was_cut_short_lasts_until_the_death():
    job = script("""
        import os, time, peakline
        peakline.mark("train")
        with peakline.step("decode", size=16):
            pass
        with peakline.step("decode", size=32):
            time.sleep(0.1)
            os.kill(os.getpid(), 9)
    """)
    pid = profile(PYTHON, job, env=WITH_PACKAGE, status=-signal.SIGKILL).root["pid"]
    timeline = Timeline(CAPTURE)
    whole, cut = timeline.of("steps")
    assert (whole["pid"], whole["args"]["size"], whole["args"]["phase"]) == (pid, 16, "decode")
    assert ("unfinished" in whole["args"], "unfinished" in cut["args"]) == (False, True)
    death = only(timeline.of("deaths"))["ts"]
    assert cut["ts"] + cut["dur"] == approx(death)
    assert only(timeline.of("stages"))["dur"] >= cut["dur"] >= 100_000


def test_a_recorded_gpu_has_measures_and_counters_of_its_own():
    job = profile_client("use()\ntake(1000)\nsys.stdin.read()\n", until=shows("other_bytes", 1000))
    measures = speedscope(CAPTURE)
    assert (measures["resident"].total(), measures["resident:cuda:0"].total()) == (
        job.peak,
        1000 * MIB,
    )
    assert through(folded(CAPTURE), "<module> (job.py:3)") == 1000 * MIB
    timeline = Timeline(CAPTURE)
    highs = timeline.highs(timeline.group(CAPTURE))
    assert highs["cuda:0"] == highs["cuda:0 line 01 job.py:3"] == 1000 * MIB
    assert highs["cuda:0 used by all processes"] == max(
        level for _, level in job.gpu["used_timeline"]
    )
    used = [int(row["bytes"]) for row in tables_of(CAPTURE)["devices.used_timeline"]]
    assert max(used) == highs["cuda:0 used by all processes"]


def assert_same_cell(cell, value):
    assert cell.lstrip("'") == value if isinstance(value, str) else json.loads(cell) == value


def assert_same_rows(table, listed):
    for row, item in zip(table, listed, strict=True):
        for key, value in item.items():
            if not isinstance(value, dict | list):
                assert_same_cell(row[key], value)


def tables_of(*inputs, folder="tables"):
    """Exports them all, and checks that each list of the report is there with its figures."""
    assert export("csv", "-o", f"{folder}/", *inputs) == ""
    tables = {path.stem: rows(path.read_text()) for path in Path(folder).iterdir()}
    answer = report(*inputs)
    for key, listed in answer.items():
        if isinstance(listed, list) and listed and key != "notices":
            assert_same_rows(tables[key], listed)
    assert_same_rows(tables.get("devices", []), answer["devices"].values())
    assert_same_rows(tables["summary"], [answer])
    return tables


def test_tables_of_a_capture():
    job = record_job()
    tables = tables_of(CAPTURE)
    assert_same_rows(tables["devices.at_peak"], job.sites)
    site = only(row for row in tables["devices.at_peak"] if row["function"] == "fill")
    assert (site["device"], site["pids"]) == ("cpu", str(job.root["pid"]))
    assert f"job.py:4 fill < {Path.cwd()}/job.py:14 <module>" in site["stack"]
    points = [[float(row["at_s"]), int(row["bytes"])] for row in tables["devices.timeline"]]
    assert points == job.cpu["timeline"]
    assert set(pick(tables["processes"], "outcome.signal")) == {"", "9"}
    assert set(pick(tables["processes.at_end"], "pid")) <= set(pick(tables["processes"], "pid"))
    assert {"file", "line", "at_s", "bytes"} <= tables["lines.timeline"][0].keys()
    assert rows(export("csv", CAPTURE)) == tables["lines"]
    assert sheet("at_peak", CAPTURE) == tables["devices.at_peak"]
    assert sheet("timeline", CAPTURE) == tables["devices.timeline"]


def test_every_input_format_is_exported_or_refused():
    stacks = {
        "torch-trace": 50_000,
        "ort-memory": 192,
        "torch-memory-timeline": 350,
        "scalene": 10**10,
        "torsh": 70,
    }
    for name, (path, peaks) in one_of_each().items():
        tables_of(path, folder=name)
        assert rows(export("csv", path))
        if name == "ort-profile":
            assert through(folded(path), "conv") == 40_000
        elif name in stacks:
            assert folded(path).total() == stacks[name]
            export("pprof", "-o", "job.pprof", path)
            assert stacks[name] in pprof_totals().values()
        else:
            for kind in STACK_FORMATS:
                assert f"{path} has no stacks" in refusal(
                    "export", "--format", kind, "-o", "no", path
                )
        if name in {"ort-memory", "scalene", "torsh"}:
            assert f"{path} has no steps" in refusal(
                "export", "--format", "perfetto", "-o", "no", path
            )
        else:
            timeline = Timeline(path)
            assert timeline.highs(timeline.group(path)) == peaks
    assert not Path("no").exists()


def in_us(stacks):
    return {";".join(stack): weight / 1000 for stack, weight in stacks.items()}


def test_time_of_a_trace_by_stack():
    path = trace(
        [
            python_call("train.py(3): main", 0, 100),
            python_call("<built-in function linear at 0x7f00>", 20, 50),
            python_call("<built-in function linear at 0x7f08>", 72, 2),
            step("forward", 10, 70),
            span("aten::linear", 25, 40),
            span("aten::mm", 30, 40),  # It seems to outlast its parent.
            launch(35, correlation=1),
            span("aten::mm", 30, 7, tid=2),
            kernel("gemm", 90, 300, correlation=1),
            kernel("gemm", 400, 5, correlation=2, device=1),
        ]
    )
    main = "main (train.py:3)"
    call = f"forward;{main};<built-in function linear>"
    assert in_us(folded("--measure", "host", path)) == {
        main: 30,
        f"forward;{main}": 18,
        call: 12,
        f"{call};aten::linear": 5,
        f"{call};aten::linear;aten::mm": 34,
        f"{call};aten::linear;aten::mm;cudaLaunchKernel": 1,
        "aten::mm": 7,
    }
    assert in_us(folded(path)) == {
        f"{call};aten::linear;aten::mm;cudaLaunchKernel;gemm": 300,
        "gemm": 5,
    }


def test_stacks_that_older_traces_list():
    listed = {"Call stack": "model.py(9): forward;train.py(3): main"}
    path = trace([span("aten::linear", 0, 9, **listed), span("aten::mm", 1, 5, **listed)])
    outer = "main (train.py:3);forward (model.py:9);aten::linear"
    assert in_us(folded(path)) == {outer: 4, f"{outer};aten::mm": 5}


def test_the_files_of_a_run_are_added_up():
    for number in range(3):
        step_file("run", "decode", number, 2)
    assert folded("run") == {("aten::mm",): 3000}
    assert pick(Timeline("run").of("steps"), "ts") == [0, 2000, 4000]


def test_calls_nested_without_end_keep_their_time():
    depth = 3000
    stacks = folded(trace([span("f", n, 2 * (depth - n)) for n in range(depth)]))
    assert (max(map(len, stacks)), stacks.total()) == (2048, 2 * depth * 1000)


def test_stages_marks_and_spikes_of_a_log():
    timeline = Timeline(rss_log([(0, 1, "load"), (1, 2, "load"), (2, 12, "fit"), (5, 11, "fit")]))
    stages = timeline.of("stages")
    assert pick(stages, "name", "ts", "dur") == [("load", 0, 2e6), ("fit", 2e6, 3e6)]
    assert [stage["args"]["peak_bytes"] for stage in stages] == [2 * GIB, 12 * GIB]
    assert pick(timeline.of("marks"), "name", "ts") == [("load", 0), ("fit", 2e6)]
    assert only(timeline.of("spikes"))["args"]["growth_bytes"] == 10 * GIB


def test_steps_that_overlap_get_rows_of_their_own():
    spans = [(0, 10), (5, 10), (12.5, 1)]
    events = [step(f"ProfilerStep#{n}", *times, tid=n) for n, times in enumerate(spans)]
    first, second, third = Timeline(trace(events)).of("steps")
    assert pick([first, second, third], "ts", "dur") == spans
    assert first["tid"] == third["tid"] != second["tid"]


def test_several_runs_stay_apart():
    paths = [
        trace(
            [
                *training([ms]),
                span("aten::mm", 8, 2),
                kernel("gemm", 5, ms),
                memory(9, 64 * ms, address=1),
            ],
            f"{ms}.json",
        )
        for ms in (2, 3)
    ]
    assert folded(*paths) == {("2.json", "gemm"): 2000, ("3.json", "gemm"): 3000}
    timeline = Timeline(*paths)
    assert [timeline.highs(timeline.group(path))["cuda:0"] for path in paths] == [128, 192]
    tables = tables_of(*paths)
    assert pick(sheet("kernels", *paths), "run", "total_ms") == [
        ("2.json", "0.002000"),
        ("3.json", "0.003000"),
    ]
    for name in "runs.phases", "devices.timeline", "devices.at_peak":
        assert set(pick(tables[name], "run")) == set(paths)


def test_a_measure_without_a_device_is_the_fullest():
    path = trace(
        [span("aten::mm", 0, 5), memory(1, 64, address=1), memory(2, 256, address=2, device=1)]
    )
    totals = [folded("--measure", name, path).total() for name in ("resident", "resident:cuda:0")]
    assert totals == [256, 64]


NAMES = {
    "a;b c": "a,b c",
    "two\nlines\r": "two␊lines␍",
    "\x1b[2J\u2028\x85": "␛[2J��",
    "layer 12": "layer_12",
    "# note ": "_ note",
    " ": "_",
    'say "x", y': 'say "x", y',
    "bad\ud800": "bad�",
}


def test_odd_names_break_no_consumer():
    events = [span(name, 100 * n, n + 1) for n, name in enumerate(NAMES)]
    path = trace([*events, step("step[DECODE \n]", 0, 1)])
    assert folded(path) == {(name,): 1000 * (n + 1) for n, name in enumerate(NAMES.values())}
    assert speedscope(path)["host"]["a;b c",] == 1000
    export("pprof", "-o", "job.pprof", path)
    top = pprof("-top")
    assert all(name in top for name in ("a;b c", "two␊lines␍", "bad�"))
    assert "\x1b" not in top
    assert only(Timeline(path).of("steps"))["name"] == "step[DECODE \n]"
    names = pick(sheet("operators", path), "name")
    assert len(names) == len(NAMES)
    assert {"a;b c", "two␊lines␍", 'say "x", y', "bad�"} <= set(names)


def test_bytes_that_are_not_utf8_are_replaced():
    paths = [trace([*training([1]), span("mm", 0, 1)], name) for name in ("a\udcff\udcc3", "b")]
    assert folded(*paths) == speedscope(*paths)["host"] == {("a��", "mm"): 1000, ("b", "mm"): 1000}
    export("pprof", "-o", "job.pprof", *paths)
    assert "a��" in pprof("-top")
    assert set(Timeline(*paths).groups.values()) == {"a��", "b"}
    assert pick(sheet("steps", *paths), "run") == ["a��", "b"]


def test_no_cell_is_a_formula():
    names = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", '="a","b"']
    events = [span(name, 100 * n, 10) for n, name in enumerate(names)]
    path = trace([*events, memory(1, 64, address=1)], "=job.json")
    export("csv", "-o", "tables/", path)
    for table in Path("tables").iterdir():
        for row in rows(table.read_text()):
            assert not any(
                cell.lstrip().startswith(tuple("=+-@")) for cell in [*row, *row.values()]
            )
    assert {"'=1+1", '\'="a","b"'} <= set(pick(sheet("operators", path), "name"))
    falling = rss_log([(0, 3), (1, 2)])
    assert only(sheet("inputs", falling))["chunk.growth_bytes"] == str(-GIB)


def large_trace():
    names = random.Random(1)
    events = [span(f"{names.getrandbits(256):x}", 10 * n, 5) for n in range(4000)]
    return trace([*training([1] * 200), *events])


def test_a_profile_larger_than_the_compressors_buffer():
    export("pprof", "-o", "job.pprof", large_trace())
    assert (
        len(gzip.decompress(Path("job.pprof").read_bytes()))
        > Path("job.pprof").stat().st_size
        > 100_000
    )
    assert pprof_totals() == {"host/nanoseconds": 4000 * 5000}


def test_each_of_many_devices_keeps_its_own_values():
    gpus = range(500)  # Their zeros come to over a MiB, which is compressed in pieces.
    events = [span(f"op{gpu}", 10 * gpu, 5) for gpu in gpus]
    events += [memory(10 * gpu + 1, 100 + gpu, 100 + gpu, 1, device=gpu) for gpu in gpus]
    export("pprof", "-o", "job.pprof", trace(events))
    assert len(gzip.decompress(Path("job.pprof").read_bytes())) > MIB
    top = pprof("-top", "-unit=B", "-sample_index=resident:cuda:499").splitlines()
    assert "of 599B total" in top[-3] and top[-1].endswith(" op499")
    assert folded("--measure", "resident:cuda:7", "trace.json") == {("op7",): 107}


def with_little_room():
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))


@pytest.mark.parametrize("name", FORMATS)
def test_an_output_is_whole_or_absent_and_never_an_input(name):
    path = large_trace()
    command = "export", "--format", name, path, "-o"
    assert "File too large" in refusal(*command, write("old", "kept"), preexec_fn=with_little_room)
    assert Path("old").read_text() == "kept"
    os.symlink(path, "link")
    assert "would replace the input" in refusal(*command, "link")
    assert sorted(os.listdir()) == ["link", "old", path]


def test_a_folder_gets_all_tables_or_none():
    command = "export", "--format", "csv", "-o", "tables/"
    assert "File too large" in refusal(*command, large_trace(), preexec_fn=with_little_room)
    assert os.listdir("tables") == []
    log = smi_log("memory.used [MiB]", "1129 MiB", path="tables/devices.csv")
    assert "would replace the input" in refusal(*command, log)
    assert os.listdir("tables") == ["devices.csv"]
    export("csv", "-o", "one/", "--table", "timeline", mprof_log([1, 2]))
    assert os.listdir("one") == ["devices.timeline.csv"]


def test_a_damaged_input_gives_what_is_intact():
    path = Path(trace([span("aten::mm", 0, 5), span("aten::add", 10, 5)]))
    path.write_bytes(path.read_bytes()[:-20])
    result = peakline("export", "--format", "folded", path)
    assert (result.returncode, result.stdout) == (0, "aten::mm 5000\n")
    assert "cut short" in result.stderr


def test_bad_usage():
    path = trace([span("aten::mm", 0, 5)])
    for options, message in {
        "folded --measure cpu": "has no measure cpu (present: host)",
        "csv --table leaks": "has no table leaks (present: summary, inputs, runs, operators)",
        "csv --measure cpu": "--measure is for pprof",
        "pprof --table lines": "--table is for csv",
        "folded --reduced": "--reduced is for scalene",
        "speedscope -o out/": "out/ is a folder",
        "perfetto": "Perfetto opens the trace itself",
    }.items():
        assert message in refusal("export", "--format", *options.split(), path)
    with Terminal(PEAKLINE, "export", "--format", "pprof", path) as terminal:
        assert "not for a terminal" in terminal.finish()
