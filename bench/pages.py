"""The HTML report of large inputs: its size, and how soon it can be used in Chromium."""

import shutil
import statistics
import subprocess
from pathlib import Path

from c_probes import BUILD, CORE, compile_probe
from generated_files import Shape, write_snapshot, write_trace
from markdown_table import print_table, size_text
from playwright.sync_api import Browser, sync_playwright
from reading import MB, best
from settings import Settings
from trials import capture_path, run_once

from tools import PEAKLINE, PEAKLINE_PROGRAM

# Both end a frame after the work, so that it has been painted.
UNTIL_DRAWN = """async () => {
    const frame = () => new Promise(requestAnimationFrame);
    while (document.querySelector(".plot:empty, .flame:empty")) await frame();
    await frame();
    return performance.now();
}"""
CHOOSE_A_MOMENT = """async () => {
    const start = performance.now();
    const key = new KeyboardEvent("keydown", { key: "PageUp" });
    document.querySelector(".timeline").dispatchEvent(key);
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def write_busy_day(path: Path, settings: Settings) -> None:
    support = [f"{BUILD}/tests/unit/libunit-support.a", *CORE, "-lcmocka"]
    probe = compile_probe("busy_day", support, settings)
    with path.open("wb") as out:
        subprocess.run([probe], stdout=out, check=True)


def make_page(settings: Settings, name: str, source: Path, path: Path) -> list[str]:
    cost = best(settings, PEAKLINE_PROGRAM, "report", "--format", "html", "-o", path, source)
    return [
        f"{name}, {size_text(source.stat().st_size)}",
        f"{cost.seconds:.2f} s, {size_text(cost.peak_bytes)}",
        f"{path.stat().st_size / MB:.2f} MB",
    ]


def open_page(settings: Settings, browser: Browser, path: Path) -> list[str]:
    trials = []
    for _ in range(settings.repeats):
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.goto(path.as_uri())
        trials.append([page.evaluate(UNTIL_DRAWN), page.evaluate(CHOOSE_A_MOMENT)])
        page.close()
    return [f"{statistics.median(times):.0f} ms" for times in zip(*trials, strict=True)]


def measure(settings: Settings) -> None:
    day, trace, snapshot = (settings.scratch / name for name in ["day.peak", "trace", "snapshot"])
    write_busy_day(day, settings)
    write_trace(trace, Shape(python_depth=20, has_memory=True), 1000 * MB)
    write_snapshot(snapshot, 100_000)
    inputs = {"A busy day's capture": day, "A trace": trace, "A snapshot": snapshot}
    if not run_once(PEAKLINE, settings.workloads / "torch_dataloader.py", settings).failure:
        inputs["The capture of torch_dataloader"] = capture_path(settings)
    # All pages come first, because timing a command waits for every child, a browser included.
    paths = {name: settings.scratch / f"page-{i}.html" for i, name in enumerate(inputs)}
    rows = {paths[name]: make_page(settings, name, inputs[name], paths[name]) for name in inputs}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for path, row in rows.items():
            row += open_page(settings, browser, path)
    trace.unlink()
    print_table(
        "The page",
        "Drawn: from opening the file until every plot and the flame graph are painted.",
        ["Input", "Making it", "Page", "Drawn", "Choosing a moment"],
        list(rows.values()),
    )
