"""The agent can be loaded into a process that is already running."""

import pytest
from harness import (
    AGENT,
    PYTHON,
    PYTHONS,
    about,
    execute,
    holds,
    only,
    profile,
    script,
)


@pytest.mark.parametrize("python", PYTHONS)
def test_attach_to_a_running_interpreter(python, build):
    build("plugin.c", "libearlier.so", "-g0", "-DFUNCTION=allocate")
    build("plugin.c", "liblater.so", "-g0", "-DFUNCTION=allocate")
    job = script("""
        import ctypes, os, sys
        assert "libpeakline-agent" not in open("/proc/self/maps").read()
        earlier = ctypes.CDLL("./libearlier.so")
        unseen = b"x" * (8 << 20)  # @unseen
        agent = ctypes.CDLL(sys.argv[1])
        assert agent.peakline_agent_attach(os.environb[b"PEAKLINE_SESSION"]) == 0
        del unseen
        freed = b"x" * (16 << 20)  # @freed
        del freed
        block = b"x" * (64 << 20)  # @block
        slots, size = [None] * 200_000, 256 - sys.getsizeof(b"")
        for i in range(len(slots)):
            slots[i] = b"y" * size  # @small
        earlier.allocate(32 << 20)  # @earlier
        ctypes.CDLL("./liblater.so").allocate(48 << 20)  # @later
        sys.stdin.read()
    """)
    command = "sh", "-c", '"$@"; exit', "sh", build("unhooked.c", "unhooked"), python, job, AGENT
    report = profile(*command, until=holds("later", 48))
    expected = {"block": 64, "earlier": 32, "later": 48, "freed": 0, "unseen": 0}
    assert {tag: report.resident(tag) for tag in expected} == {
        tag: about(mib) for tag, mib in expected.items()
    }
    assert report.allocated("freed") == about(16)
    assert report.allocated("small") == pytest.approx(200_000 * 256, rel=0.2)
    assert report.process(only(report.site("block")["pids"]))["followed"]


def test_attach_with_a_malformed_session_fails_harmlessly():
    code = f"import ctypes; print(ctypes.CDLL({str(AGENT)!r}).peakline_agent_attach(b'nonsense'))"
    result = execute(PYTHON, "-c", code)
    assert (result.returncode, result.stdout) == (0, "-1\n")
