"""Allocations from the CUDA driver and readings from NVML, against the doubles of both."""

import json
import signal
from pathlib import Path

import pytest
from gpu_harness import (
    CONTEXT_MIB,
    DRIVER_MIB,
    HEADERS,
    check_books,
    client_script,
    doubles,
    held,
    in_mib,
    machine,
    profile_client,
    shows,
    uuid_of,
)
from harness import (
    CAPTURE,
    MIB,
    PYTHON,
    PYTHONS,
    WITH_PACKAGE,
    Report,
    assert_same_as_bare,
    execute,
    not_sanitized,
    only,
    peakline,
    profile,
    script,
    tag_of,
    tagged,
    text_report,
)

HOLD = """
    use()
    take(1000)  # @hold
    sys.stdin.read()
"""


def test_every_way_to_the_driver_is_followed():
    report = profile_client("""
        use()
        take(1)  # @dlsym
        take(2, function=looked_up("cuMemAlloc"))  # @v2
        take(3, function=looked_up("cuMemAlloc", 11080))  # @v1
        take(4, None, function=library.cuMemAllocAsync)  # @async
        take(5, None, function=library.cuMemAllocAsync_ptsz)  # @ptsz
        for flags in 0, PER_THREAD_STREAM:
            own = c_void_p(flags or LEGACY_STREAM)
            take(3, own, function=looked_up("cuMemAllocAsync", flags=flags))  # @streams
        take_managed(7)  # @managed
        create(8)  # @created
        address, pitch = c_uint64(), c_size_t()
        shape = c_size_t(1000), c_size_t(9 * 1024), 4
        library.cuMemAllocPitch_v2(byref(address), byref(pitch), *shape)  # @pitch
        looked_up("cuMemFree")(take(100))  # @freed
        looked_up("cuMemFreeAsync", flags=PER_THREAD_STREAM)(take(50), None)
    """)
    kept = {
        "dlsym": 1,
        "v2": 2,
        "v1": 3,
        "ptsz": 5,
        "streams": 6,
        "managed": 7,
        "created": 8,
        "pitch": 9,
    }
    kept["async"] = 4
    assert held(report.gpu["at_peak"]) == kept | {"freed": 100}
    assert held(report.gpu["end"]["sites"]) == kept
    assert (report.gpu["peak_bytes"], report.gpu["remainder"]) == (145 * MIB, {})
    assert tag_of(report.gpu["peak_line"]) == "freed"
    assert "reserved_peak_bytes" not in report.gpu


def test_versions_with_other_parameters_are_left_alone():
    report = profile_client("""
        use()
        narrow, address = c_uint(), c_uint64()
        assert looked_up("cuMemAlloc", 99000)(c_size_t(MIB), byref(address)) == 0
        free(address)
        function = c_void_p()
        library.cuGetProcAddress(b"cuMemAlloc", byref(function), 2000, c_uint64(0))
        ctypes.CFUNCTYPE(c_int)(function.value)(byref(narrow), 77)
        assert narrow.value == 77
        library.cuGetProcAddress(b"cuNothing", byref(function), 12000, c_uint64(0))
        assert not function
    """)
    assert report.gpu["peak_bytes"] == 0


@pytest.mark.parametrize("binding", ["now", "lazy"])
@pytest.mark.parametrize("as_plug_in", [False, True])
def test_code_that_is_linked_against_the_driver(build, binding, as_plug_in):
    flags = [f"-isystem{HEADERS}", doubles() / "libcuda.so.1", f"-Wl,-z,{binding}"]
    built = build("cuda_linked.c", "linked.so" if as_plug_in else "linked", *flags)
    loader = f"import ctypes, os; exit(ctypes.CDLL({built!r}).main())"
    command = [PYTHON, script(loader)] if as_plug_in else [built]
    gpu = check_books(profile(*command, env=machine())).gpu
    assert held(gpu["at_peak"]) == {"kept": 100, "passing": 200}
    assert held(gpu["end"]["sites"]) == {"kept": 100}


def test_a_driver_that_is_unloaded_and_loaded_again():
    report = profile_client("""
        import _ctypes, cuda_client
        library.cuInit(0)
        _ctypes.dlclose(library._handle)
        assert "libcuda" not in open("/proc/self/maps").read()
        cuda_client.library = ctypes.CDLL("libcuda.so.1")
        use()
        take(10)  # @again
    """)
    assert held(report.gpu["at_peak"]) == {"again": 10}


@pytest.mark.pitfall("expandable segments")
def test_mapped_memory_lives_until_it_is_released_and_unmapped():
    report = profile_client("""
        use()
        start = reserve(4096)
        first = create(20)  # @unmapped
        second = create(20)  # @unmapped
        third = create(30)  # @mapped
        fourth = create(40)  # @retained
        for offset, mib, handle in (0, 20, first), (20, 20, second), (40, 30, third), (70, 40, fourth):
            map_at(start + offset * MIB, mib, handle)
            library.cuMemRelease(handle)
        library.cuMemRetainAllocationHandle(byref(c_uint64()), c_void_p(start + 70 * MIB))
        unmap(start, 40)
        unmap(start + 70 * MIB, 40)
        library.cuMemRelease(create(2))
    """)
    assert report.gpu["peak_bytes"] == 110 * MIB
    assert held(report.gpu["end"]["sites"]) == {"mapped": 30, "retained": 40}


def test_ending_a_context_frees_what_it_owns():
    report = profile_client(
        """
        other = use(1)
        take(5)
        use(0)
        take(10)
        take(20, None, function=library.cuMemAllocAsync)  # @ownerless
        looked_up("cuDevicePrimaryCtxReset")(0)
        library.cuCtxDestroy_v2(other)
        """,
        machine(gpu_mib="8192,8192"),
    )
    assert held(report.gpu["end"]["sites"]) == {"ownerless": 20}
    assert report["devices"]["cuda:1"]["end"]["bytes"] == 0


def test_pools_allocate_where_they_were_made():
    report = profile_client(
        """
        use(1), use(0)
        pool = c_void_p()
        library.cuMemPoolCreate(byref(pool), properties(ON_DEVICE, 1))
        take(10, pool, None, function=looked_up("cuMemAllocFromPoolAsync"))  # @pool
        """,
        machine(gpu_mib="8192,8192"),
    )
    assert held(report["devices"]["cuda:1"]["at_peak"]) == {"pool": 10}
    assert report.gpu["peak_bytes"] == 0


def test_pinned_memory_is_listed_apart_and_counted_once_in_the_host():
    report = profile_client(
        """
        use()
        take(64, 0, function=looked_up("cuMemHostAlloc"))  # @flags
        take(8, function=library.cuMemAllocHost_v2)  # @plain
        create(4, ON_HOST)  # @created
        block = (ctypes.c_char * (2 * MIB))()
        library.cuMemHostRegister_v2(block, c_size_t(2 * MIB), 0)  # @registered
        library.cuMemFreeHost(take(1, function=library.cuMemAllocHost_v2))  # @freed
        library.cuMemHostUnregister(block)
        assert not attempt(1 << 30, function=library.cuMemAllocHost_v2)  # @refused
        sys.stdin.read()
        """,
        until=lambda report: report.resident("flags") >= 64 * MIB,
    )
    pinned = report["devices"]["pinned"]
    assert held(pinned["at_peak"]) == {
        "flags": 64,
        "plain": 8,
        "created": 4,
        "registered": 2,
        "freed": 1,
    }
    assert held(pinned["end"]["sites"]) == {"flags": 64, "plain": 8, "created": 4}
    assert report.gpu["peak_bytes"] == 0
    line = only(tagged(report["lines"], "flags"))
    assert line["peak_bytes"] < 65 * MIB and "gpu_peak_bytes" not in line
    assert (tag_of(only(report["refused"])), report["refused"][0]["device"]) == (
        "refused",
        "pinned",
    )


@pytest.mark.pitfall("the driver's figure against PyTorch's")
def test_the_books_add_up_to_the_drivers_figure():
    report = profile_client(HOLD, machine(outsider_mib=500), until=shows("other_bytes", 1000))
    assert in_mib(report.gpu["balance"]) == {
        "tensor": 0,
        "cached": 0,
        "other": 1000,
        "context": CONTEXT_MIB,
        "job": 1000 + CONTEXT_MIB,
        "other_processes": 500,
        "used": 1500 + CONTEXT_MIB,
    }
    assert (report.gpu["limit_bytes"], report.gpu["limit_source"]) == (8192 * MIB, "Double 0")
    assert max(level for _, level in report.gpu["used_timeline"]) == (1500 + CONTEXT_MIB) * MIB
    assert report.peak < 100 * MIB
    text = " ".join(text_report().split())
    assert "Peak 1000 MiB on cuda:0" in text
    assert "showed 1.76 GiB: other allocations 1000 MiB + context and unknown 300 MiB + " in text


@pytest.mark.pitfall("NVML's pids in a container")
def test_pids_from_outside_a_container_claim_nothing():
    env = machine(outsider_mib=500, nvml="foreign_pids")
    books = in_mib(profile_client(HOLD, env, until=shows("other_bytes", 1000)).gpu["balance"])
    rest = 500 + CONTEXT_MIB
    assert books == {
        "tensor": 0,
        "cached": 0,
        "other": 1000,
        "unattributed": rest,
        "used": 1000 + rest,
    }


def test_a_process_that_gave_its_context_up_does_not_spoil_the_balance():
    client_script(HOLD, "child.py")
    source = """
        import subprocess
        use()
        library.cuDevicePrimaryCtxReset_v2(0)
        subprocess.run([sys.executable, "child.py"])
    """
    gpu = profile_client(source, machine(outsider_mib=500), until=shows("other_bytes", 1000)).gpu
    books = in_mib(gpu["balance"])
    assert (books["context"], books["other_processes"]) == (CONTEXT_MIB, 500)


def test_addresses_that_the_driver_reserves_are_not_host_allocations():
    report = profile_client("""
        import mmap
        use()
        own = mmap.mmap(-1, 100 * MIB, mmap.MAP_PRIVATE, 0)  # @own
    """)
    large = [line for line in report["lines"] if line.get("allocated_bytes", 0) >= 100 * MIB]
    assert tag_of(only(large)) == "own"


def test_managed_memory_counts_in_the_balance_as_far_as_it_is_on_the_gpu():
    def step(report):
        if shows("context_bytes", CONTEXT_MIB)(report):
            Path("go").touch()
        return shows("other_bytes", 100)(report)

    source = """
        import os, time
        use()
        while not os.path.exists("go"):
            time.sleep(0.01)
        bring_to_gpu(take_managed(20000), 100)
        sys.stdin.read()
    """
    gpu = profile_client(source, until=step).gpu
    books = in_mib(gpu["last_balance"])
    assert (books["other"], books["context"], books["not_resident"]) == (100, CONTEXT_MIB, 19900)
    assert gpu["peak_bytes"] == 20000 * MIB


@pytest.mark.parametrize("trouble", ["missing", "refuses", "hangs", "crashes"])
def test_without_answers_from_nvml_its_figures_are_unknown(trouble):
    env = machine(nvml=trouble)
    if trouble == "missing":
        Path("libcuda.so.1").symlink_to(doubles() / "libcuda.so.1")
        Path("libnvidia-ml.so.1").touch()  # It hides a real one.
        env["LD_LIBRARY_PATH"] = str(Path.cwd())
    started = Path("machine.nvml").exists if trouble != "missing" else lambda: True
    report = profile_client(HOLD, env, until=lambda now: started() and now["duration_s"] > 0.3)
    assert held(report.gpu["at_peak"]) == {"hold": 1000}
    assert in_mib(report.gpu["balance"]) == {"tensor": 0, "cached": 0, "other": 1000}
    assert report.gpu["limit_bytes"] == (8192 - DRIVER_MIB) * MIB
    assert not {"utilization_percent", "used_timeline"} & report.gpu.keys()
    assert "gpu_s" not in only(tagged(report["lines"], "hold"))
    assert "NVML" in only(report["notices"])


def test_an_old_driver():
    report = profile_client(HOLD, machine("old"), until=shows("other_bytes", 1000))
    assert held(report.gpu["at_peak"]) == {"hold": 1000}
    assert report.gpu["uuid"] == uuid_of(0)
    assert report.gpu["balance"]["job_bytes"] == (1000 + CONTEXT_MIB) * MIB


@pytest.mark.parametrize("visible", ["1", "1,0", uuid_of(1)])
@pytest.mark.pitfall("two numberings of the cards")
def test_cards_are_matched_by_uuid(visible):
    env = machine(gpu_mib="8192,4096") | {"CUDA_VISIBLE_DEVICES": visible}
    report = profile_client(HOLD, env, until=shows("other_bytes", 1000))
    assert list(report["devices"]) == ["cpu", "cuda:0"]
    assert (report.gpu["uuid"], report.gpu["nvidia_smi_index"]) == (uuid_of(1), 1)
    assert report.gpu["limit_bytes"] == 4096 * MIB


@pytest.mark.pitfall("a job that runs torch.profiler")
def test_cupti_is_left_to_the_job():
    """It takes one subscriber, so a second would cost torch.profiler its kernels."""
    source = """
        import os
        use()
        print(open("/proc/self/maps").read(), *os.environ)
    """
    seen = profile_client(source, machine()).stdout
    assert "libcuda" in seen
    assert "libcupti" not in seen
    assert "INJECTION" not in seen


@pytest.mark.pitfall("two numberings of the cards")
def test_a_job_that_sees_no_gpu_starts_nothing():
    env = machine() | {"CUDA_VISIBLE_DEVICES": ""}
    report = profile_client("assert library.cuInit(0) == 100", env)
    assert (list(report["devices"]), report["notices"]) == (["cpu"], [])
    assert not Path("machine.nvml").exists()


def test_processes_on_one_gpu_add_up_and_those_on_others_stay_apart():
    client_script("use()\ntake(int(sys.argv[1]))  # @rank\nprint(flush=True)\ninput()", "rank.py")
    source = """
        import os, subprocess
        ranks = []
        for visible, mib in ("1", 100), ("0", 200), ("1", 400):
            env = os.environ | {"CUDA_VISIBLE_DEVICES": visible}
            command = [sys.executable, "rank.py", str(mib)]
            ranks.append(subprocess.Popen(command, env=env, stdin=-1, stdout=-1))
            ranks[-1].stdout.readline()
        sys.stdin.read()
        for rank in ranks:
            rank.communicate(b"\\n")
        print(ranks[0].pid, ranks[2].pid)
    """
    both = shows("other_bytes", 500, "cuda:1"), shows("other_bytes", 200)
    env = machine(gpu_mib="8192,4096")
    report = profile_client(source, env, until=lambda now: all(each(now) for each in both))
    shared, pids = report["devices"]["cuda:1"], [int(pid) for pid in report.stdout.split()]
    assert (report.gpu["uuid"], shared["uuid"]) == (uuid_of(0), uuid_of(1))
    assert (report.gpu["peak_bytes"], shared["peak_bytes"]) == (200 * MIB, 500 * MIB)
    assert only(shared["at_peak"])["pids"] == sorted(pids)
    assert in_mib(shared["balance"])["context"] == 2 * CONTEXT_MIB
    assert only(tagged(report["lines"], "rank"))["gpu_peak_bytes"] == 700 * MIB
    assert Report("--pid", pids[0])["devices"]["cuda:1"]["peak_bytes"] == 100 * MIB


def test_a_forked_child_owns_none_of_its_parents_gpu_memory():
    report = profile_client("""
        import os
        use()
        block = take(100)  # @parent
        if not os.fork():
            free(block)
            os._exit(0)
        os.wait()
    """)
    assert held(report.gpu["end"]["sites"]) == {"parent": 100}
    assert report.gpu["peak_bytes"] == 100 * MIB


@pytest.mark.parametrize("status", [0, 1])
def test_the_end_is_before_python_frees_everything(status):
    source = f"""
        class Array:
            def __init__(self, address): self.address = address
            def __del__(self, free=library.cuMemFree_v2): free(self.address)
        use()
        first = Array(take(10))  # @first
        second = Array(take(20))  # @second
        Array(take(40))
        assert not {status}
    """
    end = profile_client(source, status=status).gpu["end"]
    assert (held(end["sites"]), end["bytes"]) == ({"first": 10, "second": 20}, 30 * MIB)


def test_a_killed_job_keeps_its_lines():
    source = "import os\nuse()\ntake(100)  # @hold\nos.kill(os.getpid(), 9)"
    report = profile_client(source, status=-signal.SIGKILL)
    assert held(report.gpu["end"]["sites"]) == {"hold": 100}
    assert "Held on cuda:0 at the end: 100 MiB" in text_report()


def test_threads_that_allocate_at_once_lose_nothing():
    report = profile_client("""
        import threading
        def work():
            use()
            for _ in range(1000):
                free(take(1))
            take(10)  # @kept
        threads = [threading.Thread(target=work) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """)
    assert held(report.gpu["end"]["sites"]) == {"kept": 40}


REFUSED = """
    use()
    take({held})  # @holder
    print(flush=True), sys.stdin.read()
    take({wanted})  # @refused
"""


@pytest.mark.parametrize(
    ("held_mib", "wanted_mib", "settings", "cause", "words"),
    [
        (7000, 1000, {}, "live_memory", "Live memory filled"),
        (7000, 600, {"outsider_mib": 400}, "live_memory", "other processes 400 MiB"),
        (1000, 2000, {"outsider_mib": 6000}, "other_processes", "but for other processes"),
        (
            1000,
            2000,
            {"outsider_mib": 6000, "nvml": "foreign_pids"},
            "other_processes",
            "any other",
        ),
        (1000, 9000, {}, "request_too_large", "request alone"),
    ],
)
def test_a_refusal_names_its_holders_and_its_cause(held_mib, wanted_mib, settings, cause, words):
    source = REFUSED.format(held=held_mib, wanted=wanted_mib)
    until = shows("other_bytes", held_mib)
    report = profile_client(source, machine(**settings), status=1, until=until)
    refusal = only(report["refused"])
    assert (tag_of(refusal), refusal["device"], refusal["cause"]) == ("refused", "cuda:0", cause)
    assert (refusal["bytes"], refusal["recovered"]) == (wanted_mib * MIB, False)
    assert held(refusal["held"]["sites"]) == {"holder": held_mib}
    finding = only(report["findings"])
    assert finding["severity"] == "critical" and finding["title"].startswith("job.py:6 was refused")
    assert words in finding["evidence"] and "came from job.py:4" in finding["evidence"]


def test_a_framework_that_gets_over_a_refusal_has_not_failed():
    report = profile_client("""
        def as_cupy(mib):
            return attempt(mib) or free(pool.pop()) or take(mib)
        def as_xla(mib):
            while not (block := attempt(mib)): mib *= 0.9
            return block
        use()
        pool = [take(4000)]
        free(as_cupy(5000))
        free(as_xla(10000))
    """)
    assert (report["refused"], report.gpu["retries"]) == ([], 2)
    assert not any("refused" in title for title in report.titles)


def test_a_job_that_goes_on_after_a_refusal():
    report = profile_client("""
        use()
        for mib in 20000, 10000, 100:
            attempt(mib)  # @trying
        attempt(9000)  # @caught
        take(1)
    """)
    refusals = {tag_of(row): (row["bytes"], row["count"]) for row in report["refused"]}
    assert refusals == {"trying": (20000 * MIB, 2), "caught": (9000 * MIB, 1)}
    assert all(row["recovered"] for row in report["refused"])
    finding = only(report["findings"])
    assert finding["title"] == "job.py:6 was refused 8.79 GiB on cuda:0, and went on"
    assert finding["severity"] == "high"


def test_the_latest_of_many_refusals_keep_their_holders():
    lines = "".join(f"take(1), attempt({9000 + 2000 * n})\n" for n in range(40))
    refusals = profile_client("use()\n" + lines)["refused"]
    assert len(refusals) == 40
    assert [row["held"]["bytes"] // MIB for row in refusals[:30]] == list(range(40, 10, -1))
    assert text_report().count(" was refused: ") == 3
    assert "held" not in refusals[-1] and refusals[-1]["live_bytes"] == MIB


def test_lines_get_gpu_time_and_memory_beside_the_hosts():
    source = """
        import time
        def work():
            block = take(400)  # @block
            launch(1.5), library.cuCtxSynchronize()  # @busy
            free(block)
        use()
        take(100)  # @kept
        print(flush=True), sys.stdin.read()
        work()
        time.sleep(0.3)
        end = time.monotonic() + 0.7
        while time.monotonic() < end: pass  # @idle
    """
    report = profile_client(source, until=shows("other_bytes", 100))
    lines = {tag_of(line): line for line in report["lines"]}
    assert report["time"]["gpu_s"] == pytest.approx(1.5, abs=0.2)
    assert lines["busy"]["gpu_s"] > 1 and lines["busy"]["gpu_percent"] > 70
    assert lines["idle"].get("gpu_s", 0) < 0.2
    assert lines["block"]["gpu_peak_bytes"] == 400 * MIB
    expected = 400 * MIB * 1.5 / report["duration_s"]
    assert lines["block"]["gpu_average_bytes"] == pytest.approx(expected, rel=0.3)
    assert all(lines["block"].get(key, 0) < MIB for key in ("peak_bytes", "allocated_bytes"))
    work = only(row for row in report["functions"] if row.get("function") == "work")
    assert (work["gpu_peak_bytes"], work["gpu_s"]) >= (400 * MIB, lines["busy"]["gpu_s"])
    job = only(row for row in report["files"] if row["file"].endswith("job.py"))
    assert job["gpu_peak_bytes"] == 500 * MIB
    assert max(percent for _, percent in report.gpu["utilization_timeline"]) > 90
    assert "GPU peak" in text_report()

    assert peakline("export", CAPTURE, "--format", "scalene", "-o", "out.json").returncode == 0
    exported = json.loads(Path("out.json").read_text())
    rows = only(file for name, file in exported["files"].items() if "job.py" in name)["lines"]
    by_tag = {row["line"].strip().rpartition("@")[2]: row for row in rows}
    assert exported["gpu"] and by_tag["busy"]["n_gpu_percent"] == lines["busy"]["gpu_percent"]
    assert by_tag["block"]["n_gpu_peak_memory_mb"] == 400
    assert 0 < by_tag["block"]["n_gpu_avg_memory_mb"] < 400


def test_a_librarys_waiting_thread_takes_no_gpu_time_from_the_lines(build):
    proxy = build("cuda_proxy.c", "proxy.so", f"-isystem{HEADERS}", doubles() / "libcuda.so.1")
    source = f"""
        context = use()
        take(100)
        ctypes.CDLL({proxy!r}).start_proxy(context)
        sys.stdin.read()
        launch(0.6), library.cuCtxSynchronize()
    """
    report = profile_client(source, until=shows("other_bytes", 102))
    job = only(row for row in report["files"] if row["file"].endswith("job.py"))
    assert job["gpu_s"] == pytest.approx(report["time"]["gpu_s"], rel=0.1)


def test_spikes_and_leaks_are_found_as_on_the_host():
    report = profile_client("""
        import time
        use()
        free(take(3000))  # @spike
        for _ in range(60):
            take(10)  # @leak
            free(take(50))  # @temporary
            time.sleep(0.03)
    """)
    spike = only(row for row in report["spikes"] if row["device"] == "cuda:0")
    assert (tag_of(spike["site"]), spike["growth_bytes"]) == ("spike", 3000 * MIB)
    leak = only(report["leaks"])
    assert (tag_of(leak), leak["device"]) == ("leak", "cuda:0")


@pytest.mark.parametrize("python", PYTHONS)
def test_stacks_that_are_remembered_stay_right(python):
    """Code that dies leaves its address to the next, and a line may have several callers."""
    source = """
        def quickly(mib):
            take(mib, None, function=library.cuMemAllocAsync)
        use()
        for _ in range(3):
            quickly(1)
            quickly(2)
        for number in range(1, 21):
            text = "\\n" * (number - 1) + "take(number, None, function=library.cuMemAllocAsync)"
            open(f"made{number}.py", "w").write(text)
            exec(compile(text, f"made{number}.py", "exec"))
    """
    sites = profile_client(source, python=python).gpu["at_peak"]
    made = {site["line"]: site["bytes"] // MIB for site in sites if "made" in site["file"]}
    assert made == {number: number for number in range(1, 21)}
    twice = only(site for site in sites if site["function"] == "quickly")
    assert twice["bytes"] == 9 * MIB
    assert [frame["line"] for frame in twice["stack"][-2:]] == [4, 8]


@not_sanitized
def test_a_process_that_records_itself_twice():
    job = client_script("""
        import peakline
        use()
        earlier = take(50)
        for name in "first", "job":
            with peakline.record(f"{name}.peak"):
                take(10, None, function=library.cuMemAllocAsync)  # @during
        free(earlier)
    """)
    env = machine()
    env["PYTHONPATH"] += ":" + WITH_PACKAGE["PYTHONPATH"]
    assert execute(PYTHON, job, env=env).returncode == 0
    for capture in "first.peak", "job.peak":
        gpu = check_books(Report("--exclude", "cuda_client.py", capture=capture)).gpu
        assert held(gpu["at_peak"]) == {"during": 10}


def test_a_spike_that_every_step_repeats_leaves_room_for_others():
    report = profile_client("""
        use()
        for _ in range(1500):
            free(take(1000))  # @step
        free(take(500))  # @once
    """)
    spikes = [row for row in report["spikes"] if row["device"] == "cuda:0"]
    assert {tag_of(row["site"]) for row in spikes} == {"step", "once"}
    assert all(set(row["bytes"]) == {"cpu", "cuda:0"} for row in spikes)


def test_no_gpu_turns_every_hook_off():
    client_script(
        """
        class Place(ctypes.Structure):
            _fields_ = [("file", ctypes.c_char_p), ("rest", c_void_p * 3)]
        use()
        take(100)
        for function in library.cuMemAlloc_v2, looked_up("cuMemAlloc"):
            place = Place()
            ctypes.CDLL(None).dladdr(function, byref(place))
            print(place.file.decode().rpartition("/")[2])
        """,
        "child.py",
    )
    source = "import os\nos.spawnv(os.P_WAIT, sys.executable, [sys.executable, 'child.py'])"
    report = profile_client(source, options=["--no-gpu"])
    assert report.stdout.split() == ["libcuda.so.1"] * 2
    assert list(report["devices"]) == ["cpu"] and not Path("machine.nvml").exists()


def test_without_a_driver_dlsym_answers_as_it_does_bare(build):
    build("searcher.c", "libdefines.so", "-DDEFINES")
    searcher = build("searcher.c", "searcher.so", "-Wl,--no-as-needed", "./libdefines.so")
    job = script(f"import ctypes\nctypes.CDLL({searcher!r}).search()")
    answers = assert_same_as_bare(PYTHON, job).stdout.splitlines()
    assert answers[:3] == [
        "cuShared: 2, no error",
        "own_dependency: 3, no error",
        "cuInit: 0, an error",
    ]
    assert answers[-1] == "own_dependency: 3, no error"
