"""Nothing of peakline's grows in a long job with 200 threads and short-lived children.

The first 7,000 children fill the tables that have a bound, which takes about 150 s. Readings then
go on for 20 minutes, or PEAKLINE_SOAK_S, and each figure's median in the last quarter is compared
with that in the first.
"""

import os
import re
import statistics
import time
from pathlib import Path

from harness import CAPTURE, KIB, MIB, PYTHON, Process, Report, children, recorded

JOB = Path(__file__).parent / "programs/soak_job.py"
SOAK_S = int(os.environ.get("PEAKLINE_SOAK_S", "1200"))
READINGS = 240
HISTORY_BYTES, HISTORY_BYTES_PER_S = 8 * MIB, 700
LATEST_STATE_BYTES = 4 * MIB  # Two slots and the summary, with as many processes as are listed.

# Short-lived threads and children move the counts a little. A leak of one for each would be
# thousands.
ALLOWED_GROWTH = {"bytes": 512 * KIB, "descriptors": 4, "mappings": 8, "timers": 4, "threads": 4}
# The free pages in glibc's arenas come and go by this much in the bare job too. So what malloc has
# given out is held to the tighter bound.
ALLOWED_SLACK = {("job", "bytes"): 2 * MIB}


def agent_bytes(smaps):
    """What is resident of the agent's file, of the tables that follow it, and of the ring."""
    total, follows_agent = 0, False
    for name, kib in re.findall(r"(?m)^\w+-\w+(?: \S+){4} *(.*)\n(?:.*\n)*?Rss: +(\d+)", smaps):
        if "peakline-" in name or (follows_agent and not name):
            total += int(kib) * KIB
        follows_agent = "peakline-agent" in name
    return total


def figures(who, pid):
    folder = Path(f"/proc/{pid}")
    status = (folder / "status").read_text()
    return {
        (who, "bytes"): int(re.search(r"RssAnon:\s+(\d+)", status)[1]) * KIB,
        (who, "descriptors"): len(os.listdir(folder / "fd")),
        (who, "mappings"): (folder / "maps").read_text().count("\n"),
        (who, "timers"): (folder / "timers").read_text().count("notify:"),
        (who, "threads"): int(re.search(r"Threads:\s+(\d+)", status)[1]),
    }


def read(pids):
    reading = {("agent", "bytes"): agent_bytes(Path(f"/proc/{pids['job']}/smaps").read_text())}
    for who, pid in pids.items():
        reading |= figures(who, pid)
    return reading


def test_soak():
    with Process(recorded(PYTHON, JOB)) as process:
        pids = {"job": int(process.read_line()), "launcher": process.pid}
        assert process.stdout.readline() == b"warm\n"
        pids["recorder"] = children(process.pid)["peakline-record"]
        readings = []
        for _ in range(READINGS):
            process.send_line()
            readings.append({("malloc", "bytes"): int(process.read_line())} | read(pids))
            time.sleep(SOAK_S / READINGS)
        result = process.finish()
    assert (result.returncode, result.stderr) == (0, "")

    grown = []
    for who, what in readings[0]:
        early, late = (
            statistics.median_low(reading[who, what] for reading in part)
            for part in (readings[: READINGS // 4], readings[-READINGS // 4 :])
        )
        print(f"{who} {what}: {early:,} then {late:,}")
        if late > early + ALLOWED_SLACK.get((who, what), ALLOWED_GROWTH[what]):
            grown.append((who, what))
    report, size = Report(), Path(CAPTURE).stat().st_size
    started = int(result.stdout) + 1
    print(f"{started:,} processes, {len(report['processes']):,} listed; {size:,} bytes of capture")
    print(f"{report['time']['cpu_s'] / report['duration_s']:.2f} cores")
    assert grown == []
    assert min(reading["job", "timers"] for reading in readings) >= 200
    assert size < HISTORY_BYTES + HISTORY_BYTES_PER_S * report["duration_s"] + LATEST_STATE_BYTES
    assert (report["outcome"], report.damage) == ({"kind": "exited", "exit_code": 0}, [])
    assert report["dropped_records"] == 0
    assert len(report["processes"]) + report.get("unlisted_processes", 0) == started
    assert report.allocated("block") > 0
