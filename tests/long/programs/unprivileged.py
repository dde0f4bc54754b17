"""One line for each thing that a recording measures. The children hold theirs at the same time."""

import ctypes
import itertools
import mmap
import os
import subprocess
import sys
import time

MIB = 1 << 20
PR_SET_DUMPABLE = 4
CHILD = "import sys; held = b'x' * (48 << 20); print(flush=True); sys.stdin.read()"

if "secretive" in sys.argv:  # As after a change of user. Most of its /proc then belongs to root.
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)

filled = bytearray(b"x") * (96 * MIB)  # @filled
sparse = mmap.mmap(-1, 1024 * MIB, mmap.MAP_PRIVATE)  # @sparse
sparse[: 16 * MIB] = memoryview(filled)[: 16 * MIB]
in_ram = os.memfd_create("batch")  # @memfd
os.write(in_ram, memoryview(filled)[: 24 * MIB])

any(time.process_time() > 1 for _ in itertools.count())  # @burn
time.sleep(0.5)  # @sleep

pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
with subprocess.Popen([sys.executable, "-c", CHILD], env={}, **pipes) as started:
    started.stdout.readline()
    if not (forked := os.fork()):
        ctypes.memset((ctypes.c_char * 1).from_buffer(filled), 0, 32 * MIB)
        own = b"x" * (40 * MIB)  # @forked
        time.sleep(3)
        os._exit(5)
    print(os.getuid(), started.pid, forked, os.waitstatus_to_exitcode(os.waitpid(forked, 0)[1]))
