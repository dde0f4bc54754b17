"""SIGKILL at any moment leaves a capture that opens, balances and claims nothing that it did not see.

Each kind of victim is killed at 200 random moments: a third of them during start-up, a third
anywhere, and a third while the job exits and the capture is closed. PEAKLINE_SEED repeats a draw.
"""

import collections
import contextlib
import os
import random
import select
import signal
import time
from pathlib import Path

import pytest
from harness import CAPTURE, TIMEOUT_S, Process, Report, recorded

JOB = Path(__file__).parent / "programs/busy.c"
OUTPUT = f"{4096 * sum(range(1, 201))}\n"
MOMENTS = 200
SEED = int(os.environ.get("PEAKLINE_SEED") or random.randrange(1 << 32))
LONGEST_DELAY_S = {"start": 0.005, "middle": 0.35, "end": 0.01}
PLACE_AMONG_CHILDREN = {"job": 0, "recorder": 2}


def open_party(launcher, who):
    """A pidfd, as soon as the process is there. None of them ends before the job's input does."""
    if who == "launcher":
        return os.pidfd_open(launcher)
    listing = Path(f"/proc/{launcher}/task/{launcher}/children")
    deadline = time.monotonic() + TIMEOUT_S
    while len(pids := listing.read_text().split()) <= PLACE_AMONG_CHILDREN[who]:
        assert time.monotonic() < deadline
    return os.pidfd_open(int(pids[PLACE_AMONG_CHILDREN[who]]))


def kill_at(job, victims, phase, delay_s):
    Path(CAPTURE).unlink(missing_ok=True)
    with Process(recorded(job)) as process, contextlib.ExitStack() as stack:
        pidfds = [open_party(process.pid, who) for who in victims]
        for pidfd in pidfds:
            stack.callback(os.close, pidfd)
        process.stdin.close()
        process.stdin = None
        if phase == "end":
            assert select.select([process.stdout], [], [], TIMEOUT_S)[0]
        time.sleep(delay_s)
        for pidfd in pidfds:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        result = process.finish()
        for pidfd in pidfds:
            assert select.select([pidfd], [], [], TIMEOUT_S)[0]
    return result


def judge(victims, result, report):
    outcome = report["outcome"]
    assert result.returncode in ((0, -signal.SIGKILL) if "job" in victims else (0,))
    assert result.stdout in ((OUTPUT, "") if result.returncode else (OUTPUT,))
    if result.returncode:
        possible = [{"kind": "signaled", "signal": signal.SIGKILL}]
    else:
        possible = [{"kind": "exited", "exit_code": 0}]
    if "recorder" in victims:
        possible.append({"kind": "unknown"})
        if result.stdout:  # It may have seen the job begin to exit.
            possible.append({"kind": "exited", "exit_code": 0})
    else:
        assert (report.damage, result.stderr) == ([], "")
    assert outcome in possible
    assert all("no closing summary" in damage["what"] for damage in report.damage)
    if outcome["kind"] == "unknown":
        assert report.damage
    if report.damage and "launcher" not in victims:
        assert "the recorder died" in result.stderr
    return outcome["kind"], "cut short" if report.damage else "whole"


@pytest.mark.parametrize("victims", ["job", "recorder", "job recorder", "job recorder launcher"])
def test_kills(build, victims):
    print(f"\n{victims}: PEAKLINE_SEED={SEED}", flush=True)
    job, draw, seen = build(str(JOB), "busy"), random.Random(f"{SEED} {victims}"), []
    for turn in range(MOMENTS):
        phase = list(LONGEST_DELAY_S)[turn % 3]
        delay_s = draw.uniform(0, LONGEST_DELAY_S[phase])
        result = kill_at(job, victims.split(), phase, delay_s)
        seen.append(judge(victims.split(), result, Report()))
    print(dict(collections.Counter(seen)))
