"""Seeded random traces and logs, against the plainest way to work out their figures."""

import random
from collections import Counter
from itertools import accumulate, pairwise

import pytest
from harness import GIB, MIB
from samples import (
    kernel,
    launch,
    memory,
    peaks,
    pick,
    report,
    rss_log,
    smi_log,
    span,
    step,
    steps,
    trace,
    write,
)

SEEDS = range(12)
END_US = 2000


def microseconds(rows, key):
    return Counter({row["name"]: round(row[key] * 1000) for row in rows})


def stretches(rng, start, end, most):
    """Up to `most` stretches that may touch but do not overlap."""
    edges = sorted(rng.choices(range(start, end + 1), k=2 * rng.randint(1, most)))
    return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]


def calls(rng, start, end, depth=0):
    """Yields the name, start and end of nested calls, each before its children."""
    for a, b in stretches(rng, start, end, 4):
        yield rng.choice("abcdef"), a, b
        if depth < 4 and b - a > 1:
            yield from calls(rng, a, b - 1, depth + 1)


def shuffled_trace(rng, events):
    base = rng.choice([0, 1_780_000_000_000_000])
    return trace([event | {"ts": event["ts"] + base} for event in rng.sample(events, len(events))])


@pytest.mark.parametrize("seed", SEEDS)
def test_self_and_total_time(seed):
    rng, events, own, total = random.Random(seed), [], Counter(), Counter()
    for thread in range(3):
        stacks = [[] for _ in range(END_US)]
        for name, start, end in calls(rng, 0, END_US):
            events.append(span(name, start, end - start, tid=thread))
            for stack in stacks[start:end]:
                stack.append(name)
        own.update(stack[-1] for stack in stacks if stack)
        total.update(name for stack in stacks for name in set(stack))
    operators = report(shuffled_trace(rng, events))["operators"]
    assert microseconds(operators, "self_ms") == own
    assert microseconds(operators, "total_ms") == total


@pytest.mark.parametrize("seed", SEEDS)
def test_steps_and_gpu_time(seed):
    rng = random.Random(seed)
    spans = [(2 * a, 2 * b) for a, b in stretches(rng, 0, END_US // 2, 9)]
    events = [step(f"ProfilerStep#{i}", a, b - a) for i, (a, b) in enumerate(spans)]
    covered, launched = {"gemm": set(), "nccl": set(), "copy": set()}, Counter()
    for correlation in rng.sample(range(1, 10**9), 40):
        launch_us = rng.randrange(1, END_US, 2)  # Never on the edge of a step.
        events.append(launch(launch_us, correlation))
        for name in rng.choices(list(covered), k=rng.randint(0, 3)):
            start, length, gpu = launch_us + rng.randrange(500), rng.randrange(90), rng.randrange(2)
            cat = "gpu_memcpy" if name == "copy" else "kernel"
            events.append(kernel(name, start, length, gpu, cat=cat, correlation=correlation))
            covered[name] |= {(gpu, us) for us in range(start, start + length)}
            launched[launch_us] += length * (name != "copy")
    answer = report(shuffled_trace(rng, events))
    assert pick(answer["steps"], "duration_ms", "gpu_ms") == [
        ((b - a) / 1000, sum(launched[us] for us in range(a, b)) / 1000) for a, b in spans
    ]
    assert steps("trace.json")["steps"] == answer["steps"]
    compute, communication, copy = covered.values()
    expected = {
        "kernel_ms": launched.total(),
        "busy_ms": len(compute | communication | copy),
        "compute_ms": len(compute),
        "communication_ms": len(communication),
        "copy_ms": len(copy),
        "communication_overlap_ms": len(compute & communication),
        "copy_overlap_ms": len(compute & copy),
    }
    assert {key: round(answer["gpu"][key] * 1000) for key in expected} == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_peak_and_its_holders(seed):
    rng, events, live, moments = random.Random(seed), [], {}, []
    older = rng.choice([0, 5 * GIB])
    for time in range(0, 3000, 10):
        address = rng.randrange(1, 30)
        if address in live:
            size = -live.pop(address)[1]
        else:
            name, size = live[address] = rng.choice("abcdef"), rng.randrange(1, GIB)
            events.append(span(name, time - 2, 4))
        level = older + sum(size for _, size in live.values())
        events.append(memory(time, size, level if older else None, address))
        moments.append((level, list(live.values())))
    peak, blocks = max(moments, key=lambda moment: moment[0])
    held = Counter()
    for name, size in blocks:
        held[name] += size
    gpu = report(shuffled_trace(rng, events))["devices"]["cuda:0"]
    assert gpu["peak_bytes"] == peak
    assert pick(gpu["at_peak"], "function", "bytes") == held.most_common()


def rises(levels, least):
    return [b - a for a, b in pairwise(levels) if b - a > least]


@pytest.mark.parametrize("seed", SEEDS)
def test_rss_log_in_overlapping_chunks(seed):
    rng = random.Random(seed)
    times = accumulate(rng.choices([0.25, 1, 7.5], k=120), initial=1_780_000_000)
    rows = [(time, rng.randrange(80) / 8, rng.choice([None, None, "a", "b"])) for time in times]
    for number, start in enumerate(range(0, len(rows), 10)):
        chunk = rows[start : start + 10 + rng.randrange(5)]
        rss_log(rng.sample(chunk, len(chunk)), f"log/memory_profile_partial_{number}.json")
    answer = report("log")
    levels, marked = [row[1] * GIB for row in rows], [row[1] * GIB for row in rows if row[2]]
    assert peaks(answer) == {"cpu": max(levels)}
    assert pick(answer["spikes"], "growth_bytes") == rises(levels, 3 * GIB)
    assert pick(answer["jumps"], "growth_bytes") == rises(marked, 2 * GIB)
    assert len(answer["checkpoints"]) == len(marked)


@pytest.mark.parametrize("seed", SEEDS)
def test_nvidia_smi_log(seed):
    rng, known = random.Random(seed), {"cuda:0": [], "cuda:1": [], "cuda:2": []}
    columns = rng.sample(["timestamp", "index", "memory.used [MiB]", "memory.free [MiB]"], 4)
    lines, unit = [], rng.choice([" MiB", ""])
    for second in range(50):
        for index, levels in enumerate(known.values()):
            mib = rng.randrange(81920) if rng.random() < 0.9 else None
            levels += [] if mib is None else [mib * MIB]
            cells = {"timestamp": f"2026/03/01 10:00:{second:02}.120", "index": str(index)}
            cells["memory.used [MiB]"] = "[N/A]" if mib is None else f"{mib}{unit}"
            lines.append(", ".join(cells.get(column, f"99999{unit}") for column in columns))
        lines += [", ".join(columns)] * (rng.random() < 0.1)
    answer = report(smi_log(", ".join(columns), *lines))
    assert peaks(answer) == {name: max(levels) for name, levels in known.items()}
    for name, levels in known.items():
        spikes = [spike for spike in answer["spikes"] if spike["device"] == name]
        assert pick(spikes, "growth_bytes") == rises(levels, min(max(levels) // 10, 3 * GIB))


@pytest.mark.parametrize("seed", SEEDS)
def test_mprof_log(seed):
    rng, lines = random.Random(seed), ["CMDLINE python job.py"]
    levels = [rng.randrange(1, 10**6) * 4096 for _ in range(200)]
    for tick, level in enumerate(levels):
        time = f"{1_700_000_000 + tick / 10:.4f}"
        lines.append(f"MEM {level / MIB:.8f} {time}")
        lines += [f"CHLD 0 {rng.randrange(10**5)}.000000 {time}"] * rng.randrange(2)
    answer = report(write("job.dat", rng.choice(["\n", "\r\n"]).join(lines)))
    assert peaks(answer) == {"cpu": max(levels)}
    assert answer["devices"]["cpu"]["peak_at_s"] == levels.index(max(levels)) / 10
    assert pick(answer["spikes"], "growth_bytes") == rises(levels, max(levels) // 10)
