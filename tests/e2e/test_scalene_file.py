"""Scalene's profiles."""

from harness import MIB, only
from samples import output, pick, report, scalene_line, scalene_profile, table

LINES = [
    scalene_line(1, "import numpy\n"),
    scalene_line(4, "    if a \\u003c b \\u0026 c:\n", python=30, n_peak_mb=60, n_malloc_mb=90),
    scalene_line(5, "    x = a @ b\n", 5, 25, 10, n_peak_mb=70.5, n_avg_mb=8, n_copy_mb_s=3),
]
FUNCTIONS = [scalene_line(3, "solve", 35, 25, 10, n_peak_mb=70.5)]
FILES = {
    "job.py": {"lines": LINES, "functions": FUNCTIONS},
    "util.py": {"lines": [scalene_line(4, "return x\n", native=20)]},
}


def test_lines_rank_by_their_whole_share_of_the_time():
    lines = report(scalene_profile(FILES, max_footprint_mb=100))["lines"]
    assert pick(lines, "file", "line", "python_s", "native_s", "system_s", "source") == [
        ("job.py", 5, 1, 5, 2, "x = a @ b"),
        ("job.py", 4, 6, 0, 0, "if a < b & c:"),
        ("util.py", 4, 0, 4, 0, "return x"),
    ]
    assert pick(lines[:2], "peak_bytes", "allocated_bytes", "average_bytes", "copied_bytes") == [
        (70.5 * MIB, 0, 8 * MIB, 60 * MIB),
        (60 * MIB, 90 * MIB, 0, None),
    ]


def test_ties_go_to_the_first_file_and_line():
    lines = {"lines": [scalene_line(10, "", 5, n_malloc_mb=3), scalene_line(9, "", native=5)]}
    answer = report(scalene_profile({"b.py": lines, "a.py": lines}, max_footprint_mb=9))
    assert pick(answer["lines"], "file", "line") == [
        ("a.py", 9),
        ("a.py", 10),
        ("b.py", 9),
        ("b.py", 10),
    ]


def test_functions_are_a_list_of_their_own():
    answer = report(scalene_profile(FILES))
    assert pick(answer["functions"], "function", "line", "python_s") == [("solve", 3, 7)]
    assert sum(pick(answer["lines"], "python_s")) == 7
    assert table(output("report", "profile.json"), "Functions")[1].endswith("job.py:3 in solve")


def test_peak_is_the_stated_one_and_not_that_of_lines_or_samples():
    place = {"max_footprint_fname": "job.py", "max_footprint_lineno": 5}
    samples = [[2 * 10**9, 80], [10**9, 10.5]]
    cpu = report(scalene_profile(FILES, max_footprint_mb=100, samples=samples, **place))
    cpu = cpu["devices"]["cpu"]
    assert (cpu["peak_bytes"], cpu["peak_line"]) == (100 * MIB, {"file": "job.py", "line": 5})
    assert cpu["timeline"][:2] == [[1, 10.5 * MIB], [2, 80 * MIB]]
    assert "peak_at_s" not in cpu


def test_early_file_has_bare_samples_and_no_place():
    path = scalene_profile(FILES, max_footprint_mb=100, samples=[1, 80], max_footprint_fname=None)
    assert report(path)["devices"] == {"cpu": {"peak_bytes": 100 * MIB}}


def test_what_was_not_profiled_is_unknown():
    answer = report(scalene_profile(FILES, gpu=False))
    assert answer["devices"] == {}
    assert pick(answer["lines"], "peak_bytes", "gpu_percent") == [(None, None)] * 3


def test_leaks_are_scalenes_own_verdict():
    leaks = {"4": {"likelihood": 0.96, "velocity_mb_s": 2.5}}
    answer = report(scalene_profile({"job.py": {"lines": LINES, "leaks": leaks}}, growth_rate=0))
    assert pick(answer["leaks"], "file", "line", "likelihood", "bytes_per_s", "judged_by") == [
        ("job.py", 4, 0.96, 2.5 * MIB, "Scalene")
    ]
    finding = only(answer["findings"])
    assert finding["title"] == "job.py:4 may be leaking"
    assert finding["evidence"] == "Scalene judged that it leaks, at 2.50 MiB a second."


def test_leaks_that_tie_do_not_follow_the_order_of_the_keys():
    leak = {"likelihood": 0.99, "velocity_mb_s": 1}
    files = {name: {"lines": LINES, "leaks": {"5": leak, "4": leak}} for name in ("b.py", "a.py")}
    places = pick(report(scalene_profile(files))["leaks"], "file", "line")
    assert places == [("a.py", 4), ("a.py", 5), ("b.py", 4), ("b.py", 5)]
