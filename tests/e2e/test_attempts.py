"""Files of several attempts at one job are told apart, whatever their names and their order."""

import random
import shutil
import time

import pytest
from harness import PEAKLINE, execute
from samples import output, report, span, step, trace

SECOND = 1_000_000


def ran(ranks, start, seconds=30, hosts="aabb", stagger=0.01, first_step=None):
    """One attempt's files: the rank, host, start and length of each, and its first step."""
    return [
        (rank, hosts[rank] if hosts else None, start + stagger * turn, seconds, first_step)
        for turn, rank in enumerate(ranks)
    ]


ALL = [0, 1, 2, 3]
ONE_HOST = {"hosts": "aaaa"}
IN_TURN = {"hosts": "aaaa", "seconds": 1, "stagger": 1.5}
CASES = {
    "first lacks a rank": [ran([1, 2, 3], 0, **ONE_HOST), ran(ALL, 32, **ONE_HOST)],
    "each lacks another": [ran([0, 1, 2], 0), ran([1, 2, 3], 35, 50), ran([0, 3], 90, 20)],
    "one rank is left": [ran([0, 1, 2], 0, **ONE_HOST), ran([3], 35, **ONE_HOST), ran(ALL, 70)],
    "no rank twice": [ran([0, 1], 0, **ONE_HOST), ran([2, 3], 40, **ONE_HOST)],
    "a host is lost": [ran([0, 1], 0, 20), ran(ALL, 25, 45), ran([2, 3], 80, 10), ran(ALL, 99)],
    "requeued elsewhere": [ran([2, 3], 0), ran(ALL, 60, hosts="ccdd")],
    "hosts swap ranks": [ran(ALL, 0), ran([0, 1, 2], 35, 40, hosts="bbaa")],
    "a rank hangs": [ran([0], 0, 45) + ran([2, 3], 0), ran([1, 0, 2, 3], 35, 60)],
    "a rank dies at once": [ran([0], 0, 0.1) + ran([1, 2, 3], 0.5), ran(ALL, 35, 50)],
    "ranks take turns": [ran([1, 2, 3], 0, **IN_TURN), ran(ALL, 4.5, **IN_TURN)],
    "in any order": [ran([3, 1], 0, **IN_TURN), ran([2, 0, 3, 1], 9, **IN_TURN)],
    "no hosts": [ran([1, 2], 0, hosts=None), ran(ALL, 35, 50, None), ran([0, 2], 90, hosts=None)],
    "steps tell": [ran([0, 1], 0, first_step=0), ran(ALL, 35, first_step=7)],
}


def write_attempts(attempts, skew, seed, folder_of=lambda host, rank: ""):
    """Returns the names of each attempt's files."""
    shutil.rmtree("job", ignore_errors=True)
    numbers = random.Random(seed).sample(range(100), sum(map(len, attempts)))
    names = []
    for attempt in attempts:
        names.append([])
        for rank, host, start, seconds, first_step in attempt:
            at = (100_000 + start + (skew if host == "b" else 0)) * SECOND
            events = [span("work", at, seconds * SECOND)]
            if first_step is not None:
                events.append(step(f"ProfilerStep#{first_step}", at, SECOND))
            member = {"distributedInfo": {"rank": rank, "world_size": 4}}
            name = f"{numbers.pop()}.json"
            path = f"job/{folder_of(host, rank)}{name}"
            trace(events, path, **member, **({"host_name": host} if host else {}))
            names[-1].append(name)
    return sorted(map(sorted, names))


def attempts_in(answer):
    return sorted(sorted(rank["run"] for rank in job["ranks"]) for job in answer["jobs"])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("skew", [0, 3, -3 * 3600])
def test_attempts_in_one_folder(case, skew):
    for seed in range(3):
        expected = write_attempts(CASES[case], skew, seed)
        assert attempts_in(report("job")) == expected


@pytest.mark.parametrize("folder_of", [lambda host, _: f"{host}/", lambda _, rank: f"{rank}/"])
@pytest.mark.parametrize("case", ["each lacks another", "a host is lost", "hosts swap ranks"])
def test_a_folder_for_each_host_or_rank(case, folder_of):
    expected = write_attempts(CASES[case], 500, 0, folder_of)
    assert attempts_in(report("job")) == expected


def test_a_clock_that_is_off_by_about_one_attempt():
    expected = write_attempts([ran(ALL, 0, 20), ran(ALL, 25, 40), ran([0, 1, 3], 70, 10)], 27, 0)
    assert attempts_in(report("job")) == expected


def test_chosen_ranks_stay_in_their_attempts():
    write_attempts([ran([0, 2], 0, **ONE_HOST), ran([1, 2, 3], 32, **ONE_HOST)], 0, 0)
    jobs = report("--rank", "0-1,3", "job")["jobs"]
    assert [[rank["rank"] for rank in job["ranks"]] for job in jobs] == [[1, 3]]


def test_pipes_and_reduced_captures_are_sorted_alike():
    write_attempts(CASES["first lacks a rank"], 0, 0)
    output("export", "--format", "peak", "-o", "all.peak", "job")
    whole = output("report", "--format", "json", "job")
    assert output("report", "--format", "json", "all.peak") == whole
    assert execute("sh", "-c", '"$0" report --format json - <all.peak', PEAKLINE).stdout == whole


def test_captures_of_a_rerun_stay_out_of_the_attempt_that_lacks_a_rank():
    for ranks, status in ("12", 1), ("012", 0):
        for rank in ranks:
            member = {"RANK": rank, "WORLD_SIZE": "3", "TORCHELASTIC_RUN_ID": "same"}
            command = ["run", "-q", "-o", "job/%r.peak", "sh", "-c", f"exit {status}"]
            execute(PEAKLINE, *command, env=member)
        # The ranks take turns, so only this pause tells where the rerun begins.
        time.sleep(0.5 * status)
    assert attempts_in(report("job")) == [["0.peak", "1-2.peak", "2-2.peak"], ["1.peak", "2.peak"]]
