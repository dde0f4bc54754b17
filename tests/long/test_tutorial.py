"""The commands of docs/tutorial.md, run as written, find the example's leak and spike, and fix them."""

import os
import re
import subprocess
from pathlib import Path

from gpu_harness import TORCH_PYTHON
from harness import CHECKOUT, MIB, PEAKLINE, TIMEOUT_S, Report, only

LEAK, SPIKE = "curve.append(", "guesses = model(images)"


def spikes_of(report, source):
    lines = Path("train.py").read_text().splitlines()
    number = only(number for number, line in enumerate(lines, 1) if source in line)
    return [spike for spike in report["spikes"] if spike.get("site", {}).get("line") == number]


def test_the_tutorial():
    tutorial = (CHECKOUT / "docs/tutorial.md").read_text()
    Path("examples").symlink_to(CHECKOUT / "examples")
    path = f"{PEAKLINE.parent}:{Path(TORCH_PYTHON).parent}:{os.environ['PATH']}"
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$`].*\n|\n)*)", tutorial, re.MULTILINE):
        result = subprocess.run(
            ["sh", "-c", command],
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
            timeout=10 * TIMEOUT_S,
            check=False,
        )
        assert result.returncode == int("FAIL" in shown), (command, result.stdout, result.stderr)
        for headline in re.findall(r"train\.py:\d+ may be leaking", shown):
            assert headline in result.stdout + result.stderr

    before, after = Report(capture="before.peak"), Report(capture="after.peak")
    leak = only(before["leaks"])
    assert leak["source"].startswith(LEAK)
    assert "autograd graph" in before["findings"][0]["advice"]
    assert before.sites[0]["source"].startswith(SPIKE)
    assert sum(spike["growth_bytes"] for spike in spikes_of(before, SPIKE)) > 600 * MIB
    assert (after["leaks"], after["findings"], spikes_of(after, SPIKE)) == ([], [], [])
    assert after.peak < before.peak - 500 * MIB
