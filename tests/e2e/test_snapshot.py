"""PyTorch's CUDA memory snapshots, and the pickles that they come in."""

import gzip
import io
import json
import os
import pickle
import pickletools
import random
import struct
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from harness import assert_balanced, only, peakline
from samples import peaks, refusal, write

FILE = "snapshot.pickle"
BASE = 0x7F00_0000_0000
EPOCH_US = 1_780_000_000_000_000
WEIGHTS, FORWARD, LOSS, CACHE, CLEAN_UP = 10, 20, 30, 40, 99  # Lines of the job.
MAIN = {"filename": "/job/train.py", "line": 500, "name": "<module>"}


def frames(line):
    return [{"filename": "/job/train.py", "line": line, "name": f"f{line}"}, MAIN] if line else []


def block(offset, size, requested=None, line=None, state="active_allocated"):
    return {
        "address": BASE + offset,
        "size": size,
        "requested_size": requested or size,
        "state": state,
        "frames": frames(line),
    }


def segment(*blocks, device=0):
    return {
        "device": device,
        "address": blocks[0]["address"],
        "total_size": sum(block["size"] for block in blocks),
        "segment_pool_id": (0, 0),
        "is_expandable": False,
        "blocks": list(blocks),
    }


def event(action, offset, size, us, line=CLEAN_UP, **more):
    entry = {"action": action, "addr": BASE + offset, "size": size, "time_us": EPOCH_US + us}
    return entry | more | {"frames": frames(line)}


def training():
    """Allocated: 1000 of weights and 300 of unknown origin, then 3300, 3800, 1800, 1500, 1600.
    Reserved: 4096, then 6144, 4096."""
    history = [
        event("segment_alloc", 8192, 2048, 0),
        event("alloc", 8192, 2000, 10, FORWARD),
        event("free_requested", 8192, 2000, 20),
        event("alloc", 1024, 500, 30, LOSS),
        event("free_completed", 8192, 2000, 40),
        event("free_requested", 2048, 300, 50),
        event("free_completed", 2048, 300, 60),
        event("segment_free", 8192, 2048, 70),
        event("alloc", 1536, 100, 80, CACHE),
        event("snapshot", 0, 0, 100),
    ]
    blocks = [
        block(0, 1024, 1000, WEIGHTS),
        block(1024, 512, 500, LOSS),
        block(1536, 512, 100, CACHE, state="active_pending_free"),
        block(2048, 2048, 300, state="inactive"),
    ]
    settings = {"garbage_collection_threshold": 0.5, "max_split_size": -1, "conf": None}
    return {"segments": [segment(*blocks)], "device_traces": [history], "settings": settings}


def saved(content):
    return write(FILE, content if isinstance(content, bytes) else pickle.dumps(content))


def run_on(content, *options):
    return peakline("report", *options, saved(content))


def report_of(content):
    result = run_on(content, "--format", "json")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    for device in report["devices"].values():
        assert_balanced(device.get("at_peak", []), device["remainder"], device["peak_bytes"])
    return report


def refusal_of(content):
    return refusal("report", saved(content))


def by_line(sites):
    return {site["line"]: site["bytes"] for site in sites}


def damage_of(report):
    return only(report["inputs"])["damage"]


def assert_training(report):
    assert only(report["inputs"])["format"] == "cuda-snapshot"
    assert only(report["inputs"])["events"] == 10
    assert list(report["devices"]) == ["cuda:0"]
    gpu = report["devices"]["cuda:0"]
    assert (gpu["peak_bytes"], gpu["reserved_peak_bytes"]) == (3800, 6144)
    assert by_line(gpu["at_peak"]) == {FORWARD: 2000, WEIGHTS: 1000, LOSS: 500}
    assert gpu["remainder"] == {"unknown": 300}
    assert by_line(gpu["end"]["sites"]) == {WEIGHTS: 1000, LOSS: 500, CACHE: 100}
    assert gpu["end"]["bytes"] == 1600
    assert (gpu["end_reserved_bytes"], gpu["largest_free_bytes"]) == (4096, 2048)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_every_protocol_gives_the_same_figures(protocol):
    report = report_of(pickle.dumps(training(), protocol))
    assert_training(report)
    assert damage_of(report) == report["notices"] == []
    gpu = report["devices"]["cuda:0"]
    assert (gpu["peak_at_s"], report["duration_s"]) == (30e-6, 100e-6)
    assert [frame["line"] for frame in gpu["at_peak"][0]["stack"]] == [FORWARD, 500]
    allocated = {line["line"]: line["allocated_bytes"] for line in report["lines"]}
    assert allocated == {FORWARD: 2000, LOSS: 500, CACHE: 100}


def test_patterns_are_those_of_the_history():
    patterns = report_of(training())["patterns"]
    assert [bucket["count"] for bucket in patterns["buckets"]] == [2, 1, 0, 0, 0, 0, 0]
    assert [size["bytes"] for size in patterns["common_sizes"]] == [100, 500, 2000]
    assert (patterns["mean_bytes"], patterns["median_bytes"]) == (866, 500)


def memoized_when_full(value, memo):
    """As PyTorch's C++ pickler writes: one batch, and only then an entry in the memo."""
    key = repr(value)
    if key in memo:
        return b"j" + struct.pack("<I", memo[key])
    if isinstance(value, dict):
        parts = [memoized_when_full(part, memo) for pair in value.items() for part in pair]
        body = b"}(" + b"".join(parts) + b"u"
    elif isinstance(value, list):
        body = b"](" + b"".join(memoized_when_full(item, memo) for item in value) + b"e"
    elif isinstance(value, str):
        body = b"X" + struct.pack("<I", len(value)) + value.encode()
    else:
        return b"\x8a\x08" + struct.pack("<q", value) if isinstance(value, int) else b"N"
    return body + b"r" + struct.pack("<I", memo.setdefault(key, len(memo)))


def reversed_keys(value):
    if isinstance(value, dict):
        return {key: reversed_keys(value[key]) for key in reversed(value)}
    return [reversed_keys(item) for item in value] if isinstance(value, list) else value


def archived(content):
    """As torch.save wraps a pickle."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("archive/data.pkl", content)
    return out.getvalue()


OTHER_DATA = [b"\0", bytearray(3), {1}, frozenset([2]), 1 << 3000, (), (1,), (1, 2, 3, 4), 1e300]
WRITERS = {
    "gzip": lambda data: gzip.compress(pickle.dumps(data)),
    "optimized": lambda data: pickletools.optimize(pickle.dumps(data)),
    "nothing shared": lambda data: pickle.dumps(json.loads(json.dumps(data))),
    "c++": lambda data: b"\x80\x02" + memoized_when_full(data, {}) + b".",
    "keys reversed": lambda data: pickle.dumps(reversed_keys(data)),
    "torch.save": lambda data: archived(pickle.dumps(data, 2)),
    "other data": lambda data: pickle.dumps({"x": OTHER_DATA, 7: "y" * 300_000} | data, 5),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_the_way_it_was_written_changes_nothing(writer):
    report = report_of(WRITERS[writer](training()))
    assert_training(report)
    assert damage_of(report) == []


def test_addresses_may_use_all_64_bits():
    snapshot = training()
    for entry in snapshot["device_traces"][0]:
        entry["addr"] += 0xFF << 56
    for entry in snapshot["segments"][0]["blocks"]:
        entry["address"] += 0xFF << 56
    assert_training(report_of(snapshot))


def test_old_layout_without_addresses_or_times():
    snapshot = training()
    for entry in snapshot["device_traces"][0]:
        del entry["time_us"]
    for entry in snapshot["segments"][0]["blocks"]:
        owner = {"real_size": entry.pop("requested_size"), "frames": entry.pop("frames")}
        entry["history"] = [owner | {"addr": entry.pop("address")}]
    report = report_of(snapshot)
    assert_training(report)
    assert "peak_at_s" not in report["devices"]["cuda:0"]
    assert "duration_s" not in report


def test_history_keeps_its_order_when_the_clock_steps_back():
    snapshot = training()
    snapshot["device_traces"][0][4]["time_us"] = EPOCH_US + 5  # The free that ends the peak.
    assert_training(report_of(snapshot))


@pytest.mark.pitfall("a history that starts late")
def test_tail_of_a_ring_buffer_frees_blocks_of_unknown_origin():
    snapshot = training()
    del snapshot["device_traces"][0][:4]
    gpu = report_of(snapshot)["devices"]["cuda:0"]
    assert (gpu["peak_bytes"], gpu["peak_at_s"], gpu["reserved_peak_bytes"]) == (3800, 0, 6144)
    assert by_line(gpu["at_peak"]) == {WEIGHTS: 1000, LOSS: 500}
    assert gpu["remainder"] == {"unknown": 2300}
    assert [level for _, level in gpu["timeline"]] == [3800, 1800, 1500, 1600, 1600]


def test_a_reused_address_belongs_to_each_owner_in_turn():
    history = [event("free_completed", 0, 900, 0), event("alloc", 0, 400, 1, CACHE)]
    snapshot = {"segments": [segment(block(0, 1024, 400))], "device_traces": [history]}
    gpu = report_of(snapshot)["devices"]["cuda:0"]
    assert (gpu["peak_bytes"], gpu["remainder"]) == (900, {"unknown": 900})
    assert by_line(gpu["end"]["sites"]) == {CACHE: 400}


def test_the_recorders_own_frames_are_no_part_of_a_stack():
    names = [
        "torch::unwind::unwind()",
        "torch::CapturedTraceback::gather(bool, bool, bool)",
        "c10::cuda::CUDACachingAllocator::Native::NativeCachingAllocator::allocate(unsigned long)",
        "at::native::empty_cuda()",
        "torch::autograd::Engine::thread_main()",
    ]
    native = [{"filename": "??", "line": 0, "name": name} for name in names]
    gpu = report_of([segment(block(0, 512) | {"frames": native})])["devices"]["cuda:0"]
    assert [frame["function"] for frame in only(gpu["at_peak"])["stack"]] == names[3:]


@pytest.mark.parametrize("wrap", [list, lambda segments: {"segments": segments}])
def test_segments_alone_give_the_state_at_the_dump(wrap):
    report = report_of(wrap([segment(block(0, 512, 7, CACHE), device=3), *training()["segments"]]))
    assert peaks(report) == {"cuda:0": 1600, "cuda:3": 7}
    assert "no history" in only(report["notices"])


@pytest.mark.parametrize(("position", "recovered", "held"), [(4, True, 3800), (9, False, 1600)])
def test_a_failed_allocation_and_what_held_the_memory(position, recovered, held):
    snapshot = training()
    us = 10 * position - 5
    snapshot["device_traces"][0].insert(position, event("oom", 0, 1 << 60, us, 77, device_free=64))
    failure = only(report_of(snapshot)["refused"])
    assert (failure["device"], failure["line"], failure["bytes"]) == ("cuda:0", 77, 1 << 60)
    assert (failure["at_s"], failure["recovered"]) == (us / 1e6, recovered)
    assert failure["reserved_bytes"] == (6144 if recovered else 4096)
    assert (failure["device_free_bytes"], failure["held"]["bytes"]) == (64, held)
    assert failure["held"]["sites"][0]["line"] == (FORWARD if recovered else WEIGHTS)


def test_a_history_that_contradicts_the_segments_never_goes_negative():
    history = [event("alloc", 0, 700, 0, FORWARD), event("alloc", 1024, 50, 1, LOSS)]
    report = report_of({"segments": [], "device_traces": [history]})
    gpu = report["devices"]["cuda:0"]
    assert (gpu["peak_bytes"], gpu["end"]["bytes"]) == (750, 0)
    assert "lower bounds" in only(report["notices"])


@pytest.mark.parametrize("entry", [None, {"size": 5}, {"action": "alloc", "size": -5}])
def test_an_entry_that_makes_no_sense_is_damage(entry):
    snapshot = training()
    snapshot["device_traces"][0].insert(2, entry)
    report = report_of(snapshot)
    assert "left out" in only(damage_of(report))["what"]
    assert "lower bounds" in only(report["notices"])
    assert report["devices"]["cuda:0"]["end"]["bytes"] == 1600


def test_a_cut_history_gives_the_dump_and_a_lower_bound():
    snapshot = training()
    snapshot["device_traces"][0][7]["note"] = "cut here"
    content = pickle.dumps(snapshot).partition(b"cut here")[0]
    report = report_of(content)
    assert only(damage_of(report))["offset"] == len(content)
    assert only(report["inputs"])["events"] == 7
    assert "lower bounds" in only(report["notices"])
    gpu = report["devices"]["cuda:0"]
    # The weights might have been allocated in the part that is lost.
    assert (gpu["peak_bytes"], by_line(gpu["at_peak"])) == (2800, {FORWARD: 2000, LOSS: 500})
    assert by_line(gpu["end"]["sites"]) == {WEIGHTS: 1000, LOSS: 500, CACHE: 100}
    assert "reserved_peak_bytes" not in gpu
    assert [spike["growth_bytes"] for spike in report["spikes"]] == [2000, 500]


@pytest.mark.parametrize("writer", ["optimized", "c++", "keys reversed"])
def test_no_cut_passes_a_wrong_figure_off_as_right(writer):
    content = WRITERS[writer](training())
    ends = [offset for _, _, offset in pickletools.genops(content)][2:]
    events = []
    for end in sorted({*ends[::3], *ends[-30:], *range(3, len(content), 41)}):
        result = run_on(content[:end], "--format", "json")
        if result.returncode:
            assert (result.returncode, events) == (2, [])
            assert "cut short" in result.stderr
            continue
        report = json.loads(result.stdout)
        assert "cut short" in only(damage_of(report))["what"]
        events.append(only(report["inputs"])["events"])
        if not report["notices"]:
            assert_training(report)
        for gpu in report["devices"].values():
            assert gpu["peak_bytes"] <= 3800
            assert gpu.get("end", {"bytes": 1600})["bytes"] == 1600
            assert gpu.get("reserved_peak_bytes", 6144) == 6144
    assert events == sorted(events)
    assert set(events) == set(range(11))


@pytest.mark.parametrize(("tail", "what"), [(b".junk", "after the end"), (b"\xff", "not valid")])
def test_bytes_that_are_no_pickle_are_damage(tail, what):
    content = pickle.dumps(training())[:-1]
    report = report_of(content + tail)
    assert_training(report)
    assert what in only(damage_of(report))["what"]
    assert only(damage_of(report))["offset"] == len(content) + tail.count(b".")


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize("wrap", [bytes, archived, pickle.dumps(1, 2).__add__])
def test_a_pickle_that_would_run_code_is_refused(protocol, wrap):
    inner = pickle.dumps(training() | {"extra": MakesFolder()}, protocol)
    name, offset = only(
        (opcode.name, offset)
        for opcode, _, offset in pickletools.genops(inner)
        if "GLOBAL" in opcode.name
    )
    content = wrap(inner)
    message = refusal_of(content)
    assert f"byte {content.index(inner) + offset}: " in message
    assert f"run code (opcode {name})" in message
    assert not Path("ran").exists()


CALLS = ["REDUCE", "BUILD", "INST", "OBJ", "NEWOBJ", "NEWOBJ_EX"]
LOOK_UPS = ["EXT1", "EXT2", "EXT4", "PERSID", "BINPERSID"]


@pytest.mark.parametrize("name", CALLS + LOOK_UPS)
def test_every_opcode_that_calls_is_refused(name):
    assert f"(opcode {name})" in refusal_of(b"\x80\x04N" + getattr(pickle, name) + b".")


def contains_itself():
    snapshot = training()
    snapshot["segments"][0]["blocks"].append(snapshot)
    return snapshot


def multiplied():
    blocks = [block(0, 512, state="inactive")] * 20_000
    return {"segments": [segment(*blocks)] * 20_000}


def doubled():
    laughs = []
    for _ in range(100):
        laughs = [laughs, laughs]
    return {"segments": laughs}


REFUSED = {
    "marks": (lambda: b"\x80\x04" + b"](" * 100_000, "limit of 1000 levels"),
    "lists": (lambda: b"\x80\x04" + b"]" * 2000 + b"a" * 1999 + b".", "limit of 1000 levels"),
    "tuples": (lambda: b"\x80\x04)" + b"\x85" * 2000 + b".", "limit of 1000 levels"),
    "string": (lambda: b"\x80\x04\x8d" + struct.pack("<Q", 1 << 62), "limit of 64 MiB"),
    "memo row": (lambda: b"\x80\x04]r\xff\xff\xff\x7f.", "byte 3: the pickle stops being valid"),
    "cycle": (contains_itself, "contains itself"),
    "multiplied": (multiplied, "shared references expand past the limit"),
    "doubled": (doubled, "not a memory snapshot"),
    "other data": (lambda: {"weights": [1, 2]}, "not a memory snapshot"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusal_says_why(name):
    make, reason = REFUSED[name]
    assert reason in refusal_of(make())


def test_the_same_bytes_are_another_stack_once_the_memo_changes():
    def entry(line):
        def bare(value):
            return pickletools.optimize(pickle.dumps(value, 2))[2:-1]

        alloc = event("alloc", line * 512, line, line, None)
        del alloc["frames"]
        return bare(frames(line)[0]) + b"q\x000" + bare(alloc)[:-1] + bare("frames") + b"](h\0eu"

    content = b"\x80\x02}U\x0ddevice_traces]](" + entry(FORWARD) + entry(LOSS) + b"eas."
    assert pickle.loads(content)["device_traces"][0][1]["frames"][0]["line"] == LOSS
    gpu = report_of(content)["devices"]["cuda:0"]
    assert by_line(gpu["at_peak"]) == {FORWARD: FORWARD, LOSS: LOSS}


def simulate(rng, device, stacks):
    """Runs a random job and keeps the tail of its history. Returns its segments, that tail, and
    the bytes by line at the tail's peak and at the end, with None for an unknown line."""
    live, history, states = {}, [], [{}]
    for us in range(rng.choice([5, 300, 2500])):
        offset = 4096 * rng.randrange(40)
        if offset in live:
            entry = event("free_completed", offset, live.pop(offset)[0], us)
        else:
            size, line, _ = live[offset] = rng.randrange(1, 4096), rng.choice(list(stacks)), us
            entry = event("alloc", offset, size, us) | {"frames": list(stacks[line])}
        history.append(entry | {"time_us": EPOCH_US + us + rng.randrange(3)})
        states.append(dict(live))
    first = rng.randrange(len(history))

    def held(state):
        lines = Counter()
        for owner in state.values():
            size, line, us = owner
            lines[line if us >= first or owner in live.values() else None] += size
        return dict(lines)

    peak = max(states[first:], key=lambda state: sum(size for size, _, _ in state.values()))
    segments = [
        segment(block(offset, 4096, size, line), device=device)
        for offset, (size, line, _) in live.items()
    ]
    return segments, history[first:], held(peak), held(live)


@pytest.mark.parametrize("seed", range(25))
def test_random_jobs_match_their_own_bookkeeping(seed):
    rng = random.Random(seed)
    callers = [frames(line)[0] for line in range(1000, 1300)]
    stacks = {line: frames(line) + rng.sample(callers, rng.randrange(60)) for line in range(1, 30)}
    jobs = [simulate(rng, device, stacks) for device in range(rng.randint(1, 3))]
    snapshot = {
        "segments": [segment for job in jobs for segment in job[0]],
        "device_traces": [job[1] for job in jobs],
    }
    report = report_of(pickle.dumps(snapshot, rng.randint(2, 5)))
    assert damage_of(report) == report["notices"] == []
    for device, (_, _, at_peak, at_end) in enumerate(jobs):
        gpu = report["devices"][f"cuda:{device}"]
        assert gpu["peak_bytes"] == sum(at_peak.values())
        assert gpu["remainder"].get("unknown") == at_peak.pop(None, None)
        assert by_line(gpu["at_peak"]) == at_peak
        assert by_line(gpu["end"]["sites"]) == at_end


def test_backward_pass_is_named_after_its_node():
    names = ["at::detail::empty_cuda(long)", "torch::autograd::MmBackward0::apply(list&&)", "clone"]
    native = [{"filename": "??", "line": 0, "name": name} for name in names]
    snapshot = {"segments": [segment(block(0, 512) | {"frames": native})], "device_traces": [[]]}
    assert only(report_of(snapshot)["devices"]["cuda:0"]["at_peak"])["function"] == names[1]
    assert "torch::autograd::MmBackward0::apply\n" in run_on(snapshot).stdout
