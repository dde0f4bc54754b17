"""A server-like job: 200 threads that work now and then, threads that come and go, and children.

For each line of input it prints the bytes that malloc has given out. When the input ends, it prints
how many children it had.
"""

import ctypes
import os
import select
import signal
import subprocess
import threading
import time

THREADS = 200
ROUNDS_PER_SECOND = 12
WARM_CHILDREN = 7000
stop = threading.Event()


class MallocInfo(ctypes.Structure):
    _fields_ = (("figures", ctypes.c_size_t * 10),)


mallinfo2 = ctypes.CDLL(None).mallinfo2
mallinfo2.restype = MallocInfo


def malloc_bytes():
    mapped, in_heaps = 4, 7
    figures = mallinfo2().figures
    return figures[mapped] + figures[in_heaps]


def work(number):
    table = {str(key): [key] * 8 for key in range(100)}
    block = bytearray(70_000 + number % 97 * 3000)  # @block
    return len(table) + len(bytes(block))


def serve(number):
    while not stop.wait(0.5 + number / THREADS):
        number = (number + work(number)) % THREADS


def fork(ending):
    if not (pid := os.fork()):
        work(os.getpid())
        ending()
    os.waitpid(pid, 0)


def start_children(number):
    fork(lambda: os._exit(number % 2))
    fork(lambda: os.execvp("true", ["true", f"forked in round {number}"]))
    subprocess.run(["sh", "-c", f"kill -{signal.SIGKILL:d} $$ # {number}"], check=False)
    os.waitpid(os.posix_spawnp("true", ["true", f"{number} " * 50], os.environ), 0)
    return 4


def start_visitors(number):
    visitors = [threading.Thread(target=work, args=(number + n,)) for n in range(4)]
    for visitor in visitors:
        visitor.start()
    for visitor in visitors:
        visitor.join()


servers = [threading.Thread(target=serve, args=(number,)) for number in range(THREADS)]
for server in servers:
    server.start()
print(os.getpid(), flush=True)
children = rounds = 0
due = time.monotonic()
while True:
    if select.select([0], [], [], max(due - time.monotonic(), 0))[0]:
        if not os.read(0, 1):
            break
        print(malloc_bytes(), flush=True)
    rounds += 1
    due += 1 / ROUNDS_PER_SECOND
    children += start_children(rounds)
    start_visitors(rounds)
    if children == WARM_CHILDREN:
        print("warm", flush=True)
stop.set()
print(children)
