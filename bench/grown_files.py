"""Other tools' files, each of which grows in one dimension and stays small in the others."""

import json
import pickle
import random
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

Event = dict[str, Any]
Writer = Callable[[Path, int], None]
MIB = 2**20


def span(category: str, name: str, start: int, length: int, tid: int = 1, **args: Any) -> Event:
    times = {"ts": start, "dur": length}
    return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": tid, **times, "args": args}


def memory(time: int, size: int, address: int, tid: int = 1, device: int = 0) -> Event:
    args = {"Bytes": size, "Addr": address + 1, "Device Type": 1, "Device Id": device}
    return {"ph": "i", "name": "[memory]", "pid": 1, "tid": tid, "ts": time, "args": args}


def operation(i: int, name: str = "mm", call: int = 0, tid: int = 1, gpu: int = 0) -> list[Event]:
    """A Python call, whose operator allocates a block and launches a kernel. It takes 100 us."""
    start = 100 * i
    return [
        span("python_function", f"net/f{call // 50}.py({call + 1}): run{call}", start, 90, tid),
        span("cpu_op", f"aten::{name}", start + 1, 80, tid),
        memory(start + 2, 4096 + i, i, tid, gpu),
        span("cuda_runtime", "cudaLaunchKernel", start + 3, 5, tid, correlation=i),
        span("kernel", f"{name}_kernel", start + 10, 50, 7, correlation=i) | {"pid": gpu},
    ]


def step(i: int, length: int = 100, tid: int = 1) -> Event:
    return span("user_annotation", f"ProfilerStep#{i}", 100 * i, length, tid)


def dump(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content))


def trace(path: Path, groups: Iterable[list[Event]], **metadata: Any) -> None:
    dump(path, metadata | {"traceEvents": [event for group in groups for event in group]})


def traces(group: Callable[[int], list[Event]]) -> Writer:
    return lambda path, count: trace(path, map(group, range(count)))


def reversed_trace(path: Path, count: int) -> None:
    trace(path, ([step(i), *operation(i)][::-1] for i in reversed(range(count))))


def shuffled_trace(path: Path, count: int) -> None:
    events = [event for i in range(count) for event in (step(i), *operation(i))]
    random.Random(1).shuffle(events)
    trace(path, [events])


def overlapping_steps(path: Path, count: int) -> None:
    trace(path, ([step(i, 100 * count, i + 2), *operation(i)] for i in range(count)))


def deep_trace(path: Path, depth: int) -> None:
    calls = [
        span("python_function", f"deep.py({i + 1}): f{i}", i, 2 * (depth - i)) for i in range(depth)
    ]
    trace(path, [calls, [span("cpu_op", "aten::mm", depth, 1), memory(depth, MIB, 0)]])


def long_names(path: Path, length: int) -> None:
    trace(path, (operation(i, f"{i}" + "<T, " * (length // 4)) for i in range(4)))


def refusal(i: int) -> list[Event]:
    return [*operation(i, call=i), memory(100 * i + 4, MIB, 0) | {"name": "[OutOfMemory]"}]


def packed_trace(path: Path, count: int) -> None:
    trace(path, ([step(i), *operation(i)] for i in range(count)))
    path.write_bytes(subprocess.check_output(["gzip", "-1", "--stdout", path]))


def step_files(folder: Path, count: int) -> None:
    folder.mkdir()
    for i in range(count):
        events = [span("user_annotation", "profile_decode_step", 0, 200 + i)]
        trace(
            folder / f"t_decode_step_{i}.json",
            [events, operation(0, f"op{i}", i), [memory(5, i, 1)]],
        )
        dump(folder / f"size_{i}.json", {"size": i})


def runs(folder: Path, count: int) -> None:
    for i in range(count):
        (folder / f"run{i}").mkdir(parents=True)
        trace(folder / f"run{i}/trace.json", [[step(0), step(1)], operation(0), operation(1)])


def rank_traces(folder: Path, count: int) -> None:
    folder.mkdir()
    for rank in range(count):
        groups = ([step(i), *operation(i, f"nccl{i}", rank)] for i in range(3))
        member = {"rank": rank, "world_size": count}
        trace(folder / f"{rank}.json", groups, distributedInfo=member, host_name=f"n{rank // 8}")


def jobs(folder: Path, count: int) -> None:
    for job in range(count):
        (folder / f"job{job}").mkdir(parents=True)
        for rank in range(2):
            path, member = folder / f"job{job}/{rank}.json", {"rank": rank, "world_size": 2}
            trace(path, [[step(0)], operation(0)], distributedInfo=member)


def rank_snapshots(folder: Path, count: int) -> None:
    folder.mkdir()
    for rank in range(count):
        snapshot(folder / f"rank{rank}.pickle", [(rank % 8, frames(i)) for i in range(3)])


def ort_profile(path: Path, count: int) -> None:
    events = [span("Session", "model_run", 10 * i, 9) for i in range(count)]
    events += [
        span("Node", f"node{i}_kernel_time", 10 * i + 1, 5, op_name=f"Op{i // 4}")
        for i in range(count)
    ]
    dump(path, events)


def ort_memory(path: Path, count: int) -> None:
    sizes = [{"bytes for pattern": i, "total_bytes": 64 * (i + 1)} for i in range(count)]
    rows = [span("", "Summary", -1, 1, i, **size) for i, size in enumerate(sizes)]
    dump(path, rows + [span("", f"tensor{i}", 64 * i, 60, count - 1) for i in range(count)])


def frames(site: int, depth: int = 3) -> list[Event]:
    return [
        {"filename": f"/job/f{line // 50}.py", "line": line + 1, "name": f"run{line}"}
        for line in (site + depth, *range(depth))
    ]


def snapshot(path: Path, blocks: list[tuple[int, list[Event]]], action: str = "alloc") -> None:
    """Each block is a GPU's number and a stack. It has its own segment, and is live at the end."""
    segments = []
    histories: list[list[Event]] = [[] for _ in range(blocks[-1][0] + 1)]
    for i, (device, stack) in enumerate(blocks):
        address, size = (i + 1) * 2 * MIB, MIB + i
        block = {"size": size, "state": "active_allocated", "frames": stack}
        segment = {"device": device, "address": address, "total_size": size}
        segments.append(segment | {"blocks": [block]})
        event = {"addr": address, "size": size, "time_us": 1000 * i, "frames": stack}
        actions = dict.fromkeys(["segment_alloc", action, "alloc"])
        histories[device] += [event | {"action": each} for each in actions]
    path.write_bytes(pickle.dumps({"segments": segments, "device_traces": histories}, 4))


def scalene(path: Path, files: int, lines: int, width: int = 1) -> None:
    columns = {"n_cpu_percent_python": 50 / files / lines, "n_malloc_mb": 2, "n_peak_mb": 1}
    rows = [
        {"lineno": i + 1, "line": "x = " + "f(y) + " * width, "memory_samples": [[i, 1]], **columns}
        for i in range(lines)
    ]
    leaks = {i + 1: {"likelihood": 0.99, "velocity_mb_s": 1} for i in range(lines)}
    listed = {f"/job/f{i}.py": {"lines": rows, "leaks": leaks} for i in range(files)}
    dump(path, {"elapsed_time_sec": 10, "max_footprint_mb": 100, "files": listed})


def rss_log(path: Path, times: Iterable[int], stage: Callable[[int], str]) -> None:
    """Every second sample is a spike."""
    samples = [
        {"timestamp": i, "rss_gb": 1 + i % 2 * (4 + i / 1e6), "vram_gb": 1, "checkpoint": stage(i)}
        for i in times
    ]
    dump(path, {"timeline": samples})


def rss_files(folder: Path, count: int) -> None:
    folder.mkdir()
    for i in range(count):
        rss_log(folder / f"memory_profile_partial_{i}.json", range(3 * i, 3 * i + 4), str)


def torsh(path: Path, count: int) -> None:
    sizes = {f"tag{i}": i for i in range(count)}
    old = [{"age_seconds": 61, "allocation": {"size": i, "tag": tag}} for tag, i in sizes.items()]
    parts = {"memory_by_tag": sizes, "memory_by_device": sizes, "potential_leaks": old}
    dump(path, {"peak_memory_bytes": count**2, **parts})


def smi_log(path: Path, rows: int, gpus: int) -> None:
    lines = [
        f"2026/03/01 10:00:{i // gpus / 1e4:07.4f}, {i % gpus}, {i * 37 % 9000} MiB, 9000 MiB\n"
        for i in range(rows)
    ]
    path.write_text("timestamp, index, memory.used [MiB], memory.total [MiB]\n" + "".join(lines))


def mprof(path: Path, count: int) -> None:
    path.write_text(
        "".join(
            f"MEM {9 + i % 2 * i}.0 {i}.0\nCHLD {i} 5.0 {i}.0\nFUNC f{i} 1.0 {i}.1 2.0 {i}.9\n"
            for i in range(count)
        )
    )


# By format and dimension: the largest count, and what writes a file with any count.
FILES: dict[str, tuple[int, Writer]] = {
    "trace/live blocks": (40_000, traces(operation)),
    "trace/names": (20_000, traces(lambda i: operation(i, f"op{i}"))),
    "trace/lines": (20_000, traces(lambda i: operation(i, call=i))),
    "trace/threads": (20_000, traces(lambda i: operation(i, tid=i))),
    "trace/devices": (4_000, traces(lambda i: operation(i, call=i, gpu=i))),
    "trace/steps": (20_000, traces(lambda i: [step(i), *operation(i)])),
    "trace/overlapping steps": (20_000, overlapping_steps),
    "trace/reversed": (20_000, reversed_trace),
    "trace/shuffled": (20_000, shuffled_trace),
    "trace/depth": (20_000, deep_trace),
    "trace/name length": (1_000_000, long_names),
    "trace/refusals": (5_000, traces(refusal)),
    "trace/gzip": (20_000, packed_trace),
    "folder/step files": (4_000, step_files),
    "folder/runs": (2_000, runs),
    "folder/ranks": (2_000, rank_traces),
    "folder/rank snapshots": (4_000, rank_snapshots),
    "folder/jobs": (2_000, jobs),
    "folder/rss files": (4_000, rss_files),
    "ort-profile/nodes": (20_000, ort_profile),
    "ort-memory/tensors": (20_000, ort_memory),
    "snapshot/live blocks": (50_000, lambda path, n: snapshot(path, [(0, frames(0))] * n)),
    "snapshot/lines": (20_000, lambda path, n: snapshot(path, [(0, frames(i)) for i in range(n)])),
    "snapshot/depth": (20_000, lambda path, n: snapshot(path, [(0, frames(0, n))] * 2)),
    "snapshot/devices": (4_000, lambda path, n: snapshot(path, [(i, frames(i)) for i in range(n)])),
    "snapshot/refusals": (
        5_000,
        lambda path, n: snapshot(path, [(0, frames(i)) for i in range(n)], "oom"),
    ),
    "memory-timeline/rows": (
        100_000,
        lambda path, n: dump(path, [[i, 2, MIB - i % 3 * MIB // 2, i % 8] for i in range(n)]),
    ),
    "scalene/lines": (20_000, lambda path, n: scalene(path, 1, n)),
    "scalene/files": (10_000, lambda path, n: scalene(path, n, 2)),
    "scalene/line length": (200_000, lambda path, n: scalene(path, 1, 2, n)),
    "rss/spikes": (100_000, lambda path, n: rss_log(path, range(n), lambda i: "train")),
    "rss/checkpoints": (30_000, lambda path, n: rss_log(path, reversed(range(n)), "s{}".format)),
    "torsh/tags": (30_000, torsh),
    "nvidia-smi/rows": (100_000, lambda path, n: smi_log(path, n, 2)),
    "nvidia-smi/devices": (4_000, lambda path, n: smi_log(path, 10 * n, n)),
    "mprof/calls": (30_000, mprof),
}
