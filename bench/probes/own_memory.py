"""Allocates enough to touch a profiler's buffers and tables, then prints its own memory use."""

live = [b""] * 2000
for turn in range(400_000):
    live[turn % len(live)] = b"x" * (600 + turn * 7919 % 60_000)

with open("/proc/self/smaps_rollup") as rollup:
    print(rollup.read(), flush=True)
