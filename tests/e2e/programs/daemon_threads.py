"""Ends at once, while three daemon threads allocate."""

import threading


def churn():
    started.release()
    while True:
        [bytes(size) for size in (10, 1000, 300_000)]


started = threading.Semaphore(0)
for _ in range(3):
    threading.Thread(target=churn, daemon=True).start()
    started.acquire()
