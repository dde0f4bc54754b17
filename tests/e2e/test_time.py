"""Where the time went. Jobs burn time on their own CPU clocks, so load does not matter."""

import json
import resource
import signal

import pytest
from harness import (
    MIB,
    PYTHON,
    PYTHONS,
    Process,
    Report,
    cpu_s,
    eventually,
    only,
    profile,
    profile_script,
    recorded,
    script,
    state,
    tag_of,
    tagged,
    text_report,
)

BURNING = """
        import time
        def turns(seconds):
            until = time.thread_time() + seconds
            return iter(lambda: time.thread_time() < until, False)
"""


def near(seconds):
    return pytest.approx(seconds, abs=0.03 + seconds / 10)


def share(line, kind):
    return line[f"{kind}_s"] / cpu_s(line)


@pytest.mark.parametrize("python", PYTHONS)
def test_time_is_split_by_kind(python):
    job = script(f"""{BURNING}
        import hashlib, os, re
        block, words, device = bytearray(32 << 10), "ab" * 3000, os.open("/dev/urandom", 0)
        pattern, x = re.compile("(a|b)*c"), 0
        for _ in turns(0.3):
            for i in range(10000): x = (x * 31 + i) % 1000003  # @python
        for _ in turns(0.3):
            for i in range(10): hashlib.sha1(block)  # @short
        for _ in turns(0.3):
            for i in range(10): pattern.match(words)  # @builtin
        for _ in turns(0.3):
            for i in range(10): os.readv(device, [block])  # @system
        time.sleep(0.3)  # @sleep
    """)
    report = profile(python, job)
    kinds = {"python": "python", "short": "native", "builtin": "native", "system": "system"}
    for tag, kind in kinds.items():
        line = report.line(tag)
        assert (tag, cpu_s(line)) == (tag, near(0.3))
        assert share(line, kind) > 0.75, line
    assert report.line("sleep")["wait_s"] >= 0.29
    assert report.cpu_s("sleep") < 0.02


def test_calls_between_python_functions_are_python_time():
    report = profile_script(f"""{BURNING}
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)
        for _ in turns(0.5): fib(18)
    """)
    assert (
        share(only(row for row in report["functions"] if row.get("function") == "fib"), "python")
        > 0.8
    )


def test_calls_with_keywords_are_python_time():
    report = profile_script(f"""{BURNING}
        def add(a, b):
            return a + b
        for _ in turns(0.6):
            for i in range(5000): add(*(i,), b=2)  # @call
    """)
    assert share(report.line("call"), "python") > 0.7


def test_lines_that_alternate_keep_their_own_kind():
    report = profile_script(f"""{BURNING}
        import os
        block, device = bytearray(64 << 10), os.open("/dev/urandom", 0)
        for _ in turns(1):
            for _ in range(10000): pass  # @python
            os.readv(device, [block])  # @system
    """)
    assert share(report.line("python"), "python") > 0.85
    assert share(report.line("system"), "system") > 0.85


def test_long_system_call_keeps_its_time():
    report = profile_script(f"""{BURNING}
        import mmap
        start = time.thread_time()
        pages = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)  # @populate
        print(time.thread_time() - start)
        for _ in turns(0.1): pass
    """)
    assert report.line("populate")["system_s"] == near(float(report.stdout))


@pytest.mark.pitfall("threads outside Python")
def test_threads_that_never_enter_python(build):
    report = profile_script(f"""
        import ctypes, os, resource
        ctypes.CDLL("{build("workers.c", "libworkers.so")}").run_pool()
        print(sum(resource.getrusage(resource.RUSAGE_SELF)[:2]), flush=True)
        os._exit(0)
    """)
    sampled = [line for line in report["lines"] if line.get("function") != "[not sampled]"]
    for total_s in report["time"]["cpu_s"], sum(map(cpu_s, sampled)):
        assert total_s == pytest.approx(float(report.stdout), rel=0.1)
    crunch = report.line("crunch")
    assert (crunch["function"], crunch["native_s"]) == ("crunch", near(0.8))
    assert report.line("join")["wait_s"] > 0.15
    assert report["lines"][0] in (crunch, report.line("join"))


def test_threads_of_an_installed_library_are_shown_by_function(build):
    build("workers.c", "libworkers.so", "-g0")
    job = script('import ctypes; ctypes.CDLL("./libworkers.so").run_pool()')
    busiest = profile(PYTHON, job, options=["--exclude", "libworkers"])["lines"]
    busiest = max(busiest, key=cpu_s)
    assert (busiest["function"], cpu_s(busiest)) == ("crunch", near(0.8))


def test_threads_shorter_than_a_tick(build):
    report = profile_script(f"""
        import ctypes
        ctypes.CDLL("{build("workers.c", "libworkers.so")}").run_brief_threads()
    """)
    assert report.cpu_s("brief") == pytest.approx(0.55, abs=0.2)


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.pitfall("CPU time in a forked child")
def test_a_child_is_charged_and_its_parent_only_waits(method):
    report = profile_script(f"""{BURNING}
        import multiprocessing
        def work():
            for _ in turns(1):
                for _ in range(10000): pass  # @child
        if __name__ == "__main__":
            child = multiprocessing.get_context("{method}").Process(target=work)
            child.start()
            child.join()  # @parent
    """)
    assert report.cpu_s("child") == near(1)
    assert report.cpu_s("parent") < 0.03
    assert report.line("parent")["wait_s"] > 0.9
    assert not tagged(Report("--pid", report.root["pid"])["lines"], "child")


def test_total_is_the_kernels():
    report = profile_script(f"""{BURNING}
        import json, os, resource, subprocess
        ballast = b"x" * (200 << 20)
        for number in range(12):
            if not os.fork():
                for _ in turns(0.02): pass
                os.kill(os.getpid(), 9) if number % 2 else os._exit(0)
            os.wait()
            subprocess.run(["true"])
            os.system("true")
        del ballast
        print(json.dumps([resource.getrusage(who)[:2] for who in (0, -1)]), flush=True)
        os._exit(0)
    """)
    used = sum(map(sum, json.loads(report.stdout)))
    assert report["time"]["cpu_s"] == pytest.approx(used, rel=0.05, abs=0.03)
    assert sum(map(cpu_s, report["lines"])) == pytest.approx(report["time"]["cpu_s"], abs=0.001)
    total = sum(process.get("cpu_s", 0) for process in report["processes"])
    assert total == pytest.approx(report["time"]["cpu_s"], rel=0.02)


def test_time_of_a_program_without_the_agent_is_counted(build):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    report = profile(
        build("unhooked.c", "unhooked"), PYTHON, script(f"{BURNING}\n        all(turns(0.3))")
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    unsampled = only(line for line in report["lines"] if line.get("function") == "[not sampled]")
    assert 0.3 <= cpu_s(unsampled) <= sum(after[:2]) - sum(before[:2])


@pytest.mark.pitfall("time in async code")
def test_async_wait_is_not_cpu_time():
    report = profile_script(f"""{BURNING}
        import asyncio
        async def nap():
            await asyncio.sleep(0.8)  # @nap
        async def burn():
            for _ in turns(0.3):
                for _ in range(50000): pass  # @burn
                await asyncio.sleep(0)
        async def main():
            await asyncio.gather(nap(), burn())
        asyncio.run(main())
    """)
    assert report.cpu_s("burn") == near(0.29)
    assert report.cpu_s("nap") < 0.02
    assert report["time"]["cpu_s"] < 0.6


def test_many_short_waits_add_up():
    report = profile_script("""
        import json, queue, time
        def idle():
            return time.perf_counter() - time.thread_time()
        start, empty = idle(), queue.SimpleQueue()
        for _ in range(6000): time.sleep(0.0001)  # @sleep
        print(idle() - start)
    """)
    assert report.line("sleep")["wait_s"] == pytest.approx(float(report.stdout), rel=0.35)


@pytest.mark.parametrize(
    "wait",
    [
        "threading.Event().wait(0.2)",
        "select.select([], [], [], 0.2)",
        "subprocess.run(['sleep', '0.2'])",
        "subprocess.Popen('sleep 0.2; echo', shell=True, stdout=-1).stdout.read(1)",
        "os.system('sleep 0.2')",
    ],
)
def test_kinds_of_wait(wait):
    report = profile_script(f"import os, select, subprocess, threading\n{wait}  # @wait")
    assert 0.15 < report.line("wait")["wait_s"] < report["duration_s"]


def test_job_that_is_killed_while_it_hangs_shows_where():
    job = script("""
        import os, threading, time
        time.sleep(0.3)
        print(os.getpid(), flush=True)
        threading.Event().wait()  # @hang
    """)
    with Process(recorded(PYTHON, job)) as process:
        pid = int(process.read_line())
        eventually(lambda: state(pid) == "S")
        since = Report()["duration_s"]
        eventually(lambda: Report()["duration_s"] > since + 0.6)
        process.send_signal(signal.SIGTERM)
        process.finish()
    assert Report().line("hang")["wait_s"] > 0.3


def test_cores_in_use():
    report = profile_script(f"""{BURNING}
        for _ in turns(0.4):
            for _ in range(10000): pass  # @alone
    """)
    assert 0 < report.line("alone")["cores"] < 1.3
    assert report["time"]["cores"] == pytest.approx(
        report["time"]["cpu_s"] / report["duration_s"], abs=0.001
    )


def test_copies_are_counted():
    report = profile_script("""
        large, target = bytearray(16 << 20), bytearray(16 << 20)
        small, little = bytearray(1000), bytearray(1000)
        for _ in range(32): target[:] = large  # @large
        for _ in range(4 << 20): little[:] = small  # @small
        for _ in range(100_000): pass  # @none
    """)
    large = report.line("large")
    assert large["copied_bytes"] == pytest.approx(512 * MIB, rel=0.05)
    assert large["copied_bytes_per_s"] == pytest.approx(
        large["copied_bytes"] / report["duration_s"], rel=0.001
    )
    assert report.line("small")["copied_bytes"] == pytest.approx(4000 * MIB, rel=0.15)
    assert not any(line["copied_bytes"] for line in tagged(report["lines"], "none"))


def test_stacks_tell_callers_apart():
    report = profile_script(f"""{BURNING}
        def spin(seconds):
            for _ in turns(seconds):
                for _ in range(10000): pass  # @spin
        spin(0.4)  # @long
        spin(0.2)  # @short
    """)
    stacks = [([tag_of(frame) for frame in row["stack"]], cpu_s(row)) for row in report["stacks"]]
    assert stacks[:2] == [(["spin", "long"], near(0.38)), (["spin", "short"], near(0.19))]
    tree = Report("--by", "stack")["time_tree"]
    assert [(call["depth"], tag_of(call)) for call in tree[:2]] == [(0, "long"), (1, "spin")]
    assert cpu_s(tree[0]) == near(0.4)
    assert "# @long" in text_report("--by", "stack").partition("Time by call stack")[2]


def test_time_in_generated_code_goes_to_its_caller():
    report = profile_script(f"""{BURNING}
        import ctypes, mmap, platform
        count_down = {{"x86_64": "48ffcf75fbc3", "aarch64": "000400f1e1ffff54c0035fd6"}}
        page = mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
        page.write(bytes.fromhex(count_down[platform.machine()]))
        address = ctypes.addressof(ctypes.c_char.from_buffer(page))
        for _ in turns(0.3): ctypes.CFUNCTYPE(None, ctypes.c_long)(address)(10**7)  # @call
    """)
    assert report.line("call")["native_s"] == near(0.3)
    assert report["stacks"][0]["stack"][0] == {"function": "[generated code]"}
