"""The HTML report and diff, as a reader uses them in a browser."""

import contextlib
import json
import os
import pickle
import re
from pathlib import Path

import pytest
from browser import Visit
from harness import CAPTURE, MIB, PYTHON, holds, profile, profile_script, script
from playwright.sync_api import expect
from samples import (
    kernel,
    memory,
    mprof_log,
    one_of_each,
    output,
    refusal,
    rss_log,
    span,
    step,
    trace,
    training,
    write,
)

PAGE = "page.html"
LARGEST_PAGE = 5_000_000
LONGEST_BUILD_S = 10  # Of CPU time, with room for the sanitizers.
MARKUP = "</script><b id=broken><!--<script>"


@pytest.fixture
def show(chromium):
    """Makes and opens a page. No page may throw, log or request anything."""
    with contextlib.ExitStack() as stack:
        visits = []

        def make_and_open(*arguments, command="report", **options):
            before = os.times()
            output(command, "--format", "html", "-o", PAGE, *arguments)
            assert os.times().children_user - before.children_user < LONGEST_BUILD_S
            assert len(Path(PAGE).read_bytes()) < LARGEST_PAGE
            Path(PAGE).read_text(encoding="utf-8", errors="strict")
            visits.append(stack.enter_context(Visit(chromium, PAGE, **options)))
            return visits[-1].page

        yield make_and_open
        for visit in visits:
            assert visit.exceptions + visit.messages + visit.requests == []


def data():
    text = Path(PAGE).read_text()
    return json.loads(re.search(r'id="data">(.*?)</script>', text, re.DOTALL)[1])


def sections(page):
    return page.locator("nav a").all_inner_texts()


def rows(element):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return element.locator("tbody tr").evaluate_all(cells)


def holders(page):
    """The first figure of each row under the timeline, by its name."""
    names = page.locator(".holders tbody .place > :nth-child(2)").all_text_contents()
    return {name: row[1] for name, row in zip(names, rows(page.locator(".holders")), strict=True)}


def mib(text):
    number, unit = re.search(r"([\d.]+) (\w+)", text).groups()
    sign = -1 if text.startswith("−") else 1
    return sign * float(number) * 1024 ** (["B", "KiB", "MiB", "GiB"].index(unit) - 2)


def drag(page, start, end=None):
    """Between two fractions of the timeline's width. With one, it is a click."""
    plot = page.locator(".timeline .u-over")
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.move(box["x"] + box["width"] * start, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * (end or start), box["y"] + 100)
    page.mouse.up()


def press(element, label):
    element.get_by_role("button", name=label, exact=True).click()


def use_every_control(page):
    page.evaluate("""async () => {
        const frame = () => new Promise(requestAnimationFrame);
        for (const choice of document.querySelectorAll(".chooser button")) {
            choice.click();
            await frame();
            for (const each of choice.closest("section").querySelectorAll("th button, .more button"))
                each.click();
        }
        document.querySelector(".theme").click();
        await frame();
    }""")
    if page.locator(".timeline").count():
        drag(page, 0.3)
        drag(page, 0.2, 0.9)
    assert not re.search(r"NaN|undefined|Infinity", page.locator("main").inner_text())


def snapshot(*entries):
    """Each entry is an action, an address, MiB, milliseconds and lines from the innermost out."""
    history = [
        {"action": action, "addr": address << 32, "size": size * MIB, "time_us": 10**15 + ms * 1000}
        | {"frames": [{"filename": "/job/net.py", "line": n, "name": f"f{n}"} for n in lines]}
        for action, address, size, ms, lines in entries
    ]
    return write("snapshot.pickle", pickle.dumps({"segments": [], "device_traces": [history]}))


@pytest.mark.pitfall("a browser without a network")
def test_a_capture_from_its_verdict_to_its_source(show):
    source = """
        import sys, time
        def spin():
            end = time.process_time() + 0.3
            while time.process_time() < end: pass
        early = b"e" * (60 << 20)  # @early
        spin()
        sys.stdin.read()
        del early
        late = b"l" * (120 << 20)
        time.sleep(0.3)
        """
    profile_script(source, until=holds("early", 60))
    page = show(CAPTURE)
    expect(page.locator("h1")).to_have_text(re.compile(r"Peak 1\d\d MiB, \d+% .* job.py:9"))
    assert sections(page)[:4] == ["Memory", "Flame graph", "Source", "Profile"]
    assert "Kernels" not in sections(page)
    assert mib(holders(page)["job.py:9"]) == pytest.approx(120, abs=2)

    # Each moment is a state that --at gives too.
    timeline = page.get_by_role("slider")
    timeline.press("Home")
    while mib(holders(page).get("job.py:5", "0 B")) < 59:
        before = timeline.get_attribute("aria-valuenow")
        timeline.press("ArrowRight")
        assert timeline.get_attribute("aria-valuenow") != before
    assert "job.py:9" not in holders(page)
    while mib(holders(page).get("job.py:9", "0 B")) < 118:
        before = timeline.get_attribute("aria-valuenow")
        timeline.press("Shift+ArrowRight")
        assert timeline.get_attribute("aria-valuenow") != before
    press(page, "Zoom in")
    assert mib(holders(page)["job.py:9"]) == pytest.approx(120, abs=2)
    press(page.locator("#memory"), "Zoom out")
    press(page, "Back to the peak")

    flames = page.locator("#flame-graph")
    press(flames, "CPU")
    flames.get_by_role("searchbox").fill("SPIN")
    expect(flames.get_by_role("status")).to_have_text(re.compile(r"Matches: [23]\d\d ms"))
    flames.locator("g[name^='spin'] rect").first.click()
    expect(flames.locator(".status")).to_contain_text("spin job.py:4")
    press(flames, "Zoom out")

    press(page.locator("#memory"), "job.py:9")
    line = page.locator("#source tr:focus")
    expect(line).to_contain_text('late = b"l" * (120 << 20)')
    expect(line.locator(".sparkline")).to_be_visible()
    use_every_control(page)


def test_a_killed_worker_has_its_finding_its_timeline_and_its_holders(show):
    source = """
        import os, signal, sys
        if not (pid := os.fork()):
            kept = b"k" * (80 << 20)  # @kept
            signal.pause()
        sys.stdin.read()
        os.kill(pid, signal.SIGKILL)
        os.wait()
        print(pid)
        sys.exit(1)
        """
    pid = profile_script(source, until=holds("kept", 80), status=1).stdout.strip()
    page = show(CAPTURE)
    expect(page.locator(".finding").first).to_contain_text(f"{pid} was killed by SIGKILL")
    assert "killed by SIGKILL" in rows(page.locator("#processes"))[0]
    assert rows(page.locator("#holders"))[0][0].startswith("job.py:3")
    menu = page.get_by_label("Process", exact=True)
    menu.select_option(label=menu.locator("option", has_text=pid).inner_text())
    assert mib(holders(page)["job.py:3"]) == pytest.approx(80, abs=2)
    use_every_control(page)


def test_a_trace_at_any_moment_and_its_sortable_tables(show):
    events = [
        *training([40, 60]),
        span("aten::empty", 9_000, 2_000),
        memory(10_000, 8 * MIB, 8 * MIB, 0x1000),
        span("aten::mm", 49_000, 5_000),
        memory(50_000, 32 * MIB, 40 * MIB, 0x2000),
        memory(70_000, -8 * MIB, 32 * MIB, 0x1000),
        memory(100_000, -32 * MIB, 0, 0x2000),
        kernel("slow", 20_000, 9_000),
        *(kernel("quick", 40_000 + 100 * i, 10) for i in range(3)),
    ]
    page = show(trace(events))
    assert holders(page) == {"aten::mm": "32.0 MiB", "aten::empty": "8.00 MiB"}
    drag(page, 0.3)
    assert holders(page) == {"aten::empty": "8.00 MiB"}
    drag(page, 0.3, 0.8)
    expect(page.locator("#memory h3")).to_have_text("From 10.0 ms to 70.0 ms +24.0 MiB")
    assert holders(page) == {"aten::mm": "+32.0 MiB", "aten::empty": "−8.00 MiB"}

    kernels = page.locator("#kernels table").last
    assert [row[0] for row in rows(kernels)] == ["slow", "quick"]
    kernels.get_by_role("button", name="Calls").press("Enter")
    assert [row[0] for row in rows(kernels)] == ["quick", "slow"]
    press(page.locator("#steps"), "Each step")
    assert [row[3] for row in rows(page.locator("#steps"))] == ["40.0 ms", "60.0 ms"]
    assert not {"Source", "Leaks", "Processes"} & set(sections(page))
    use_every_control(page)

    assert holders(show("--at", "0.08", "trace.json")) == {"aten::mm": "32.0 MiB"}


def test_a_snapshot_and_its_flame_graph_by_keyboard(show):
    path = snapshot(
        ("alloc", 1, 30, 0, [10, 99]),
        ("alloc", 2, 10, 40, [20, 99]),
        ("free_completed", 1, 30, 60, []),
        ("free_completed", 2, 10, 100, []),
    )
    page = show(path, color_scheme="dark")
    assert holders(page) == {"/job/net.py:10": "30.0 MiB", "/job/net.py:20": "10.0 MiB"}
    drag(page, 0.8)
    assert holders(page) == {"/job/net.py:20": "10.0 MiB"}

    flame = page.locator(".flame")
    expect(flame.locator("g")).to_have_count(4)
    for key in "ArrowDown", "ArrowDown", "ArrowRight", "Enter":
        flame.press(key)
    expect(page.locator(".status")).to_have_text("10.0 MiB (25%) f20 /job/net.py:20")
    expect(flame.locator("g")).to_have_count(3)
    flame.press("Escape")
    expect(flame.locator("g")).to_have_count(4)

    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")
    use_every_control(page)
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_each_trace_of_one_step_starts_with_nothing_held(show):
    for number, name in enumerate(["first", "second"]):
        events = [
            step("profile_decode_step", 0, 1000),
            span(name, 0, 200),
            memory(100, (2 - number) * MIB, (2 - number) * MIB, 0x1000),
        ]
        trace(events, f"run/trace_decode_step_{number}.json")
    page = show("run")
    page.get_by_role("slider").press("End")
    assert holders(page) == {"second": "1.00 MiB"}


def test_the_ranks_of_a_job_are_one_run(show):
    for rank in range(2):
        events = [*training([10, 10]), memory(100, MIB << rank, MIB << rank, 0x1000)]
        trace(events, f"job/rank-{rank}.json", distributedInfo={"rank": rank, "world_size": 2})
    page = show("job")
    ranks = rows(page.locator("#ranks"))
    assert [(row[0], "2.00 MiB" in row) for row in ranks] == [("rank 0", False), ("rank 1", True)]
    use_every_control(page)


def test_every_format_is_a_run_of_one_page_that_fits_a_phone(show):
    paths = [path for path, _ in one_of_each().values()]
    page = show(*paths, viewport={"width": 390, "height": 800})
    for path in paths:
        page.locator("#runs").get_by_role("button", name=path, exact=True).click()
        expect(page.locator("[aria-current=true]")).to_contain_text(path)
        use_every_control(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.pitfall("a page too large to open")
def test_a_million_points_keep_their_one_spike(show):
    levels = [100 + i % 7 for i in range(1_000_000)]
    levels[612_345] = 900
    page = show(mprof_log(levels))
    drag(page, 0.2)
    assert mib(page.locator("#memory h3 b").inner_text()) < 107
    drag(page, 0.611)
    expect(page.locator("#memory h3")).to_have_text("Peak at 170h 06m 900 MiB")


def test_a_brief_spike_below_the_peak_keeps_its_holder(show):
    entries = [("alloc", 1, 500, 0, [1]), ("free_completed", 1, 500, 1, [])]
    for ms in range(2, 20_000):
        size, line = (300, 3) if ms == 10_000 else (1, 2)
        entries += [("alloc", 2, size, ms, [line]), ("free_completed", 2, size, ms, [])]
    page = show(snapshot(*entries))
    drag(page, 0.5)
    assert holders(page) == {"/job/net.py:3": "300 MiB"}


@pytest.mark.pitfall("a page too large to open")
def test_stacks_5000_deep_are_cut_in_the_middle_and_marked(show):
    source = """
        import sys
        sys.setrecursionlimit(6000)
        def descend(depth):
            return descend(depth - 1) if depth else b"x" * (50 << 20)  # @deep
        kept = descend(5000)
        sys.stdin.read()
        """
    profile_script(source, until=holds("deep", 50))
    deep = snapshot(("alloc", 1, 8, 0, range(1, 5001)), ("free_completed", 1, 8, 1, []))
    for path, outermost, innermost in (CAPTURE, "<module>", "descend"), (deep, "f5000 ", "f1 "):
        flame = show(path).locator(".flame")
        expect(flame.locator("g[name*='frames']").first).to_be_attached()
        for name in outermost, innermost:
            expect(flame.locator(f"g[name^='{name}']").first).to_be_attached()
        assert flame.locator("g").count() < 1000


def test_long_lists_and_names_and_many_runs_are_cut_to_fit(show):
    events = [kernel(f"{i} {'<' * 3000}", i * 10, 1 + i % 9) for i in range(1000)]
    events += [step(f"ProfilerStep#{i}", i * 100, 90 if i == 4321 else 10) for i in range(9000)]
    page = show(trace(events))
    expect(page.locator("#kernels")).to_contain_text(re.compile(r"holds \d+ of 1,000 rows"))
    assert 4321 in [each["number"] for each in data()["runs"][0]["steps"]]

    for i in range(40):
        trace(events[:400], f"many/{i}.json")
    rss_log([(0, 1), (1, 500)], "many/zz.json")
    page = show("many")
    expect(page.locator("[aria-current=true]")).to_contain_text("Critical")


@pytest.mark.pitfall("markup in the job's text")
def test_markup_in_sources_names_and_arguments_stays_text(show):
    source = f"""
        import sys, threading
        def hold():
            kept = b"x" * (40 << 20)  # {MARKUP} @hold
            sys.stdin.read()
        hold.__code__ = hold.__code__.replace(co_name={MARKUP!r})
        threading.Thread(target=hold, name={MARKUP!r}).start()
        """
    profile(PYTHON, script(source), MARKUP, until=holds("hold", 40))
    events = [span(MARKUP, 0, 9), memory(5, 64, 64, 0x10), kernel(MARKUP, 1, 2)]
    marked = rss_log([(0, 1, MARKUP), (1, 9, "end")])
    for arguments, command, places in [
        ([CAPTURE], "report", [".eyebrow", "#memory", "#source"]),
        ([trace(events)], "report", ["h1", "#kernels", "#operators"]),
        ([marked], "report", ["#events"]),
        ([trace([kernel(MARKUP, 1, 9000)], "b.json"), "trace.json"], "diff", ["main"]),
    ]:
        page = show(*arguments, command=command)
        use_every_control(page)
        assert page.locator("#broken").count() == 0
        # In so short a run, the range that was dragged may hold no line.
        for button in page.get_by_role("button", name="Back to the peak").all():
            button.click()
        for place in places:
            expect(page.locator(place).first).to_contain_text(MARKUP)
        assert page.locator("#broken").count() == 0


@pytest.mark.pitfall("source that is not UTF-8, or is gone")
def test_a_source_in_latin_1_that_was_then_deleted(show):
    text = (
        '# coding: latin-1\nimport sys\nkept = b"x" * (30 << 20)  # café @kept\nsys.stdin.read()\n'
    )
    profile(PYTHON, write("job.py", text.encode("latin-1")), until=holds("kept", 30))
    Path("job.py").unlink()
    line = show(CAPTURE).locator("#source [data-line='3']")
    expect(line).to_contain_text(re.compile(r"# caf. @kept.*30\.\d MiB"))


def test_a_diff_ranks_what_changed(show):
    old = trace([*training([10] * 6), kernel("gemm", 0, 2000), kernel("same", 5000, 500)], "a.json")
    new = trace([*training([20] * 6), kernel("gemm", 0, 4000), kernel("same", 5000, 500)], "b.json")
    page = show(old, new, command="diff")
    expect(page.locator("h1")).to_contain_text("rose by")
    assert [row[:3] for row in rows(page.locator("#kernels"))] == [["gemm", "+2.00 ms", "+100%"]]
    press(page.locator("#kernels"), "All")
    assert rows(page.locator("#kernels"))[1][:3] == ["same", "0 s", "same"]
    use_every_control(page)

    page = show("--from", "0s", "--to", "1s", mprof_log([10, 30, 20]), command="diff")
    expect(page.locator("h1")).to_have_text("Memory on cpu rose by 20.0 MiB")
    expect(page.locator(".moment")).to_have_text(["before", "after"])


def test_the_page_keeps_its_libraries_licences_and_never_replaces_its_input():
    path = mprof_log([1, 2])
    page = output("report", "--format", "html", path)
    assert re.search(r"uplot [\d.]+\s+The MIT License", page)
    assert re.search(r"d3-flame-graph [\d.]+\s+Apache License", page)
    assert "would replace the input" in refusal("report", "--format", "html", "-o", path, path)
