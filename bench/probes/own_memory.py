"""Allocates enough to touch a profiler's buffers and tables, then prints its own memory use."""

SLOTS = 2000

live = [b""] * SLOTS
for turn in range(400_000):
    live[turn % SLOTS] = b"x" * (600 + turn * 7919 % 60_000)

with open("/proc/self/smaps_rollup") as rollup:
    print(rollup.read(), flush=True)
