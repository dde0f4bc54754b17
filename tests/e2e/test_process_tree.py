"""Every process of the job is followed, however it was started and however it ends."""

import signal

import pytest
from harness import (
    MIB,
    PYTHON,
    TIMEOUT_S,
    Process,
    Report,
    about,
    about_job,
    holds,
    only,
    profile,
    profile_script,
    recorded,
    script,
    tag_of,
    tagged,
    text_report,
)

WORKER = """
    import os
    block = b"x" * (100 << 20)  # @worker
    print(os.getpid(), os.getppid(), flush=True)
"""


@pytest.mark.pitfall("a lock that is held across a fork")
def test_forks_beside_allocating_threads(build):
    report = profile(build("fork_storm.c", "fork_storm"))
    pids = {int(word) for word in report.stdout.split()}
    root = report.root["pid"]
    children = [process for process in report["processes"] if process["parent"] == root]
    assert len(pids) == 500
    assert {child["pid"] for child in children} == pids
    assert all(child["outcome"] == {"kind": "exited", "exit_code": 0} for child in children)
    assert report.allocated("child") == 500 * MIB


def test_only_telling_processes_of_thousands_are_listed(build):
    report = profile(build("procession.c", "procession"), 6500)
    pids = [int(word) for word in report.stdout.split()]
    listed = {process["pid"] for process in report["processes"]}
    assert len(report["processes"]) + report["unlisted_processes"] == 6501
    assert 400 < report["unlisted_processes"] < 500
    assert listed >= {*pids[:400], *pids[-4900:]}
    assert report.process(pids[600])["peak_bytes"] == about(16)
    assert tag_of(report.process(pids[700])["at_end"][0]) == "child"
    assert report.allocated("child") == (6499 + 16) * MIB
    assert "ended processes are not listed" in text_report()


def test_childs_allocation_lands_on_the_child():
    report = profile_script("""
        import os
        if pid := os.fork():
            os.wait()
            print(pid)
        else:
            block = b"x" * (100 << 20)  # @child
    """)
    child = int(report.stdout)
    assert report.site("child")["pids"] == [child]
    assert report.resident("child") == about(100)
    assert report.process(child)["parent"] == report.root["pid"]
    assert report.root["peak_bytes"] == about_job(0)


@pytest.mark.parametrize(
    ("method", "command"),
    [("fork", "job.py"), ("spawn", "multiprocessing.spawn"), ("forkserver", "forkserver")],
)
@pytest.mark.pitfall("workers, however they start")
def test_multiprocessing_worker(method, command):
    report = profile_script(f"""
        import multiprocessing, os
        def work():
            block = b"x" * (100 << 20)  # @worker
            print(os.getpid(), os.getppid())
        if __name__ == "__main__":
            worker = multiprocessing.get_context({method!r}).Process(target=work)
            worker.start()
            worker.join()
    """)
    pid, parent = map(int, report.stdout.split())
    assert report.process(pid)["parent"] == parent
    assert command in report.process(pid)["command"]
    assert report.site("worker")["pids"] == [pid]
    assert report.resident("worker") == about(100)


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(command)",
        "subprocess.run(command, env={})",
        "subprocess.run(['env', '-i', *command])",
        "subprocess.run(command, start_new_session=True)",
        "os.waitpid(os.posix_spawn(command[0], command, {}), 0)",
        "os.system(shlex.join(command))",
        "os.execve(command[0], command, {})",
    ],
)
@pytest.mark.pitfall("workers, however they start")
@pytest.mark.pitfall("a cleared environment")
def test_worker_started_by_exec(start):
    script(WORKER, "worker.py")
    report = profile_script(f"""
        import os, shlex, subprocess, sys
        command = [sys.executable, "worker.py"]
        {start}
    """)
    pid, parent = map(int, report.stdout.split())
    assert report.process(pid)["parent"] == parent
    assert report.process(pid)["command"].endswith("worker.py")
    assert report.process(pid)["outcome"] == {"kind": "exited", "exit_code": 0}
    assert report.site("worker")["pids"] == [pid]
    assert report.resident("worker") == about(100)


@pytest.mark.pitfall("a cleared environment")
def test_job_that_starts_with_an_empty_environment():
    report = profile("env", "-i", PYTHON, script(WORKER))
    assert report.resident("worker") == about(100)


@pytest.mark.parametrize(
    ("ending", "status", "outcome"),
    [
        ("os._exit(3)", 3, {"kind": "exited", "exit_code": 3}),
        ("os.kill(os.getpid(), 15)", -15, {"kind": "signaled", "signal": 15}),
        ("os.kill(os.getpid(), 9)", -9, {"kind": "signaled", "signal": 9}),
    ],
)
@pytest.mark.pitfall("an abrupt end")
def test_abrupt_end_loses_nothing(ending, status, outcome):
    source = f"""
        import os
        block = b"x" * (200 << 20)  # @hold
        {ending}
    """
    report = profile_script(source, status=status)
    assert report["outcome"] == outcome
    assert report.cpu["peak_at_s"] <= report.root["ended_at_s"]
    assert report.resident("hold") == about(200, within=4)
    assert only(tagged(report.root["at_end"], "hold"))["bytes"] == about(200)


def test_killed_worker_is_a_finding():
    source = """
        import os
        if not os.fork():
            block = b"x" * (60 << 20)  # @worker
            os.kill(os.getpid(), 9)
        print(os.wait()[0])
        raise SystemExit(1)
    """
    report = profile_script(source, status=1)
    worker = report.process(int(report.stdout))
    assert worker["outcome"] == {"kind": "signaled", "signal": signal.SIGKILL}
    assert only(tagged(worker["at_end"], "worker"))["bytes"] == about(60)
    assert f"Process {worker['pid']} " in only(report.titles)


@pytest.mark.pitfall("pages that workers share")
def test_idle_workers_share_their_parents_pages():
    source = """
        import os, sys
        block = b"x" * (400 << 20)  # @hold
        for _ in range(4):
            if not os.fork():
                sys.stdin.read()
                os._exit(0)
        for _ in range(4):
            os.wait()
    """
    report = profile_script(
        source, until=lambda report: len(report["processes"]) == 5 and holds("hold", 400)(report)
    )
    assert report.peak == about_job(400)
    assert report.resident("hold") == about(400)
    assert "Shared pages count once" in text_report()


def test_failed_exec_leaves_the_process_followed():
    report = profile_script("""
        import contextlib, os, subprocess
        before = b"x" * (30 << 20)  # @before
        with contextlib.suppress(FileNotFoundError):
            os.execv("./missing", ["missing"])
        with contextlib.suppress(FileNotFoundError):
            subprocess.run(["./missing"])
        after = b"x" * (40 << 20)  # @after
    """)
    assert report.root["command"].endswith("job.py")
    assert (report.resident("before"), report.resident("after")) == (about(30), about(40))
    assert report.peak == about_job(70)


def test_exec_releases_what_the_process_held():
    script(WORKER, "worker.py")
    report = profile_script("""
        import os, sys
        block = b"x" * (60 << 20)  # @replaced
        os.execv(sys.executable, [sys.executable, "worker.py"])
    """)
    assert report.peak == about_job(100)
    assert (report.resident("replaced"), report.allocated("replaced")) == (0, about(60))


def test_starting_a_subprocess_does_not_double_the_parent():
    report = profile_script("""
        import os, subprocess
        block = b"x" * (200 << 20)
        for _ in range(5):
            subprocess.run(["true"])
            subprocess.run(["true"], preexec_fn=lambda: None)
            os.system("true")
    """)
    assert report.peak == about_job(200)


def test_orphan_is_still_followed():
    source = """
        import os, sys
        done, holder = os.pipe()
        if not os.fork():
            middle = os.getpid()
            if os.fork():
                os._exit(0)
            os.setsid()
            while os.getppid() == middle:
                os.sched_yield()
            block = b"x" * (100 << 20)  # @orphan
            sys.stdin.read()
            os._exit(0)
        os.close(holder)
        os.read(done, 1)
    """
    assert profile_script(source, until=holds("orphan", 100)).peak == about_job(100)


def test_child_that_outlives_the_job_is_neither_awaited_nor_harmed():
    job = script("""
        import os, sys
        if not os.fork():
            sys.stdin.read()
            print(sum(len(b"x" * (1 << 20)) for _ in range(100)) >> 20)
    """)
    with Process(recorded(PYTHON, job)) as process:
        assert process.wait(TIMEOUT_S) == 0
        assert process.finish().stdout == "100\n"
    assert Report().damage == []


def test_process_that_is_not_followed_is_listed(build):
    command = build("unhooked.c", "unhooked"), build("hold.c", "hold")
    report = profile(
        "sh", "-c", '"$@"; exit', "sh", *command, until=lambda report: report.peak > 64 * MIB
    )
    process = only(process for process in report["processes"] if not process["followed"])
    assert process["peak_bytes"] == about(64)
    assert f"no allocation data for process {process['pid']}" in only(report["notices"])


def test_child_that_is_killed_as_it_starts_gets_no_note():
    report = profile_script("""
        import subprocess
        for _ in range(5):
            with subprocess.Popen(["sleep", "60"]) as child:
                child.kill()
    """)
    assert len(report["processes"]) == 6
    assert report["notices"] == []
