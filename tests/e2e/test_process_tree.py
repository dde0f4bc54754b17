"""Every process of the job is followed, however it was started and however it ends."""

import signal

import pytest
from harness import (
    MIB,
    PYTHON,
    about,
    about_job,
    holds,
    only,
    profile,
    profile_script,
    script,
    tagged,
)

WORKER = """
    import os
    block = b"x" * (100 << 20)  # @worker
    print(os.getpid(), os.getppid(), flush=True)
"""


def test_forks_beside_allocating_threads(build):
    report = profile(build("fork_storm.c", "fork_storm"))
    pids = {int(word) for word in report.stdout.split()}
    root = report.root["pid"]
    children = [process for process in report["processes"] if process["parent"] == root]
    assert len(pids) == 500
    assert {child["pid"] for child in children} == pids
    assert all(child["outcome"] == {"kind": "exited", "exit_code": 0} for child in children)
    assert report.allocated("child") == 500 * MIB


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
def test_abrupt_end_loses_nothing(ending, status, outcome):
    source = f"""
        import os
        block = b"x" * (200 << 20)  # @hold
        {ending}
    """
    report = profile_script(source, status=status)
    assert report["outcome"] == outcome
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
