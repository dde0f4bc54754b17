"""Runs the recipes of docs/clusters.md with real launchers, cut off from every network."""

import functools
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from harness import CHECKOUT, PEAKLINE, PROGRAMS, WITH_PACKAGE, Process, execute

CLUSTER_TIMEOUT_S = 300

# When the first process of a PID namespace ends, so does every daemon that it started.
UNSHARE = ["unshare", "--net", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
if os.geteuid():
    UNSHARE.append("--map-root-user")

# Two hosts are two host names on the loopback device. Daemons find none of the machine's sockets
# or cgroups.
PRELUDE = """
set -e
ip link set lo up
mount -t tmpfs none /run
mount -t tmpfs none /sys/fs/cgroup
printf '127.0.0.1 localhost\\n127.0.0.2 node-a\\n127.0.0.3 node-b\\n' > /run/hosts
mount --bind /run/hosts /etc/hosts
hostname node-a
on() { unshare --uts sh -c 'hostname "$0" && exec "$@"' "$@"; }
"""
SYSTEM_PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"


@functools.cache
def _why_not_isolated():
    result = execute(*UNSHARE, "sh", "-c", PRELUDE, env={"PATH": SYSTEM_PATH})
    return result.returncode and result.stderr


def isolated(commands, python=sys.executable, env=None, timeout_s=CLUSTER_TIMEOUT_S):
    """Runs shell commands on node-a. `on node-b COMMAND` runs one on the other host."""
    if reason := _why_not_isolated():
        pytest.skip(f"no network namespace can be made: {reason}")
    path = f"{PEAKLINE.parent}:{Path(python).parent}:{SYSTEM_PATH}"
    settings = WITH_PACKAGE | {"PATH": path, "RAY_USAGE_STATS_ENABLED": "0"} | (env or {})
    deadline = ["timeout", "--signal=KILL", timeout_s]  # Which leaves the log to show.
    with Process([*deadline, *UNSHARE, "sh", "-c", PRELUDE + commands], env=settings) as process:
        out, err = process.communicate()
    assert process.returncode == 0, (out + err).decode(errors="replace")[-6000:]
    return out.decode(), err.decode()


def recipes(heading):
    """The code blocks of a section."""
    page = (CHECKOUT / "docs/clusters.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.DOTALL | re.MULTILINE)


def sh(recipe):
    return f"sh -c {shlex.quote(recipe)}"


def use_as_train_script(name):
    Path("train.py").write_text((PROGRAMS / name).read_text())
    Path("flaws.py").write_text((PROGRAMS / "flaws.py").read_text())
