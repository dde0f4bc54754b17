"""A real CUDA build of PyTorch, on the doubles of the runtime and the driver.

Its caching allocator, graphs and autograd threads run as they do on a GPU; its kernels do not.
"""

import json
import os

import pytest
from gpu_harness import (
    HEADERS,
    ROOT,
    TORCH_PYTHON,
    check_books,
    doubles,
    held,
    machine,
    needs_torch,
)
from harness import MIB, PEAKLINE, about, execute, only, profile, script, tag_of, tagged

pytestmark = needs_torch
once = pytest.mark.skipif(
    bool(os.environ.get("PEAKLINE_SANITIZED")),
    reason="starting PyTorch is slow, and other tests take the sanitizers down the same paths",
)


def under(double, **settings):
    """Only the job gets the preload, which would upset a sanitized peakline."""
    return ["env", f"LD_PRELOAD={doubles() / double}", *map("=".join, settings.items())]


def profile_torch(source, double="runtime.so", **settings):
    command = [*under(double, **settings), TORCH_PYTHON, script(source)]
    return check_books(profile(*command, env=machine()))


@pytest.mark.parametrize(
    "checks",
    [
        pytest.param(["peak", "lines"], marks=once),
        pytest.param(["graphs", "stream_ordered"], marks=once),
        ["out_of_memory", "expandable"],
    ],
)
def test_the_checks_for_real_gpus_pass_on_the_doubles(checks):
    env = machine() | {"PEAKLINE": str(PEAKLINE), "PYTHONPATH": ""}
    preload = ["--preload", doubles() / "runtime.so"]
    result = execute(TORCH_PYTHON, ROOT / "tests/gpu/run", *preload, *checks, env=env)
    assert result.stdout.endswith("2 passed; failed: none; skipped: none\n"), result.stdout
    assert result.returncode == 0


PROFILED = """
    import ctypes, json, torch
    ctypes.CDLL("libcuda.so.1").cuInit(0)
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, profile_memory=True) as own:
        kept = torch.ones(16 << 20)  # @kept
        pieces = [torch.ones(1 << 18) for _ in range(10)]  # @pieces
        torch.ones(32 << 20)  # @passing
        del kept, pieces
    own.export_chrome_trace("trace.json")
    events = json.load(open("trace.json"))["traceEvents"]
    print(max(event["args"]["Total Allocated"] for event in events if event["name"] == "[memory]"))
"""


@once
@pytest.mark.pitfall("a job that runs torch.profiler")
def test_host_tensors_under_torch_profiler_are_counted_once():
    report = profile_torch(PROFILED)
    assert list(report["devices"]) == ["cpu"]
    assert int(report.stdout) == 202 * MIB
    assert only(tagged(report["lines"], "kept"))["allocated_bytes"] == about(64)


@once
def test_the_same_reports_as_a_gpus_give_the_profilers_peak_and_its_lines():
    report = profile_torch(PROFILED, "relabel.so")
    assert report.gpu["peak_bytes"] == int(report.stdout) == 202 * MIB
    assert held(report.gpu["at_peak"]) == {"kept": 64, "pieces": 10, "passing": 128}


@once
def test_a_limit_of_pytorchs_own_and_nvidias_bindings():
    report = profile_torch("""
        import contextlib, torch
        from cuda.bindings import driver
        torch.cuda.set_per_process_memory_fraction(0.25)
        holder = torch.empty(1500 << 20, dtype=torch.uint8, device="cuda")  # @holder
        assert driver.cuMemAlloc(100 << 20)[0] == 0  # @bindings
        with contextlib.suppress(torch.OutOfMemoryError):
            torch.empty(1000 << 20, dtype=torch.uint8, device="cuda")  # @refused
    """)
    refusal = only(report["refused"])
    assert (tag_of(refusal), refusal["cause"]) == ("refused", "framework_limit")
    assert held(refusal["held"]["sites"]) == {"holder": 1500, "bindings": 100}
    assert held(report.gpu["end"]["sites"]) == {"holder": 1500, "bindings": 100}
    assert (report.gpu["peak_bytes"], report.gpu["tensor_peak_bytes"]) == (1600 * MIB, 1500 * MIB)


def test_tensors_with_the_cache_switched_off():
    source = """
        import torch
        kept = torch.empty(10 << 20, dtype=torch.uint8, device="cuda")  # @kept
        torch.empty(30 << 20, dtype=torch.uint8, device="cuda")  # @passing
        torch.empty(20 << 20, dtype=torch.uint8, device="cuda")
    """
    gpu = profile_torch(source, PYTORCH_NO_CUDA_MEMORY_CACHING="1").gpu
    assert (held(gpu["at_peak"]), gpu["peak_bytes"]) == ({"kept": 10, "passing": 30}, 40 * MIB)


@once
def test_our_declarations_match_nvidias_headers_and_this_build_of_pytorch():
    where = "import json, sysconfig; print(json.dumps(sysconfig.get_path('purelib')))"
    packages = json.loads(execute(TORCH_PYTHON, "-c", where).stdout)
    result = execute(ROOT / "tools/check-cuda", HEADERS, packages)
    assert result.returncode == 0, result.stdout + result.stderr
    assert all(
        f"{name}: ok" in result.stdout for name in ("cudaTypedefs.h", "nvml.h", "libc10_cuda.so")
    )
