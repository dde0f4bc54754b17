"""The same as grown_tracker.c, through the Python package."""

import sys

import peakline

dimension, count, calls, path = sys.argv[1:]
profiler = peakline.Profiler(peakline.Options(stacks=dimension == "stacks", leak_age_s=0))


def track_from(route: int) -> int:
    """Each route is another stack."""
    if not route:
        return profiler.track(4096, "kv")
    if route & 1:
        return track_from(route >> 1)
    return track_from(route // 2)


for turn in range(int(count)):
    if dimension == "stacks":
        track_from(turn)
    else:
        profiler.track(4096 + turn, f"tag{turn}" if dimension == "tags" else "kv")
    if dimension == "snapshots":
        profiler.take_snapshot()
    if dimension == "steps":
        with profiler.step("decode", size=8):
            profiler.mark(f"stage {turn}")

if calls == "queries":
    for ask in "totals", "patterns", "usage", "snapshots", "timeline", "old_blocks":
        getattr(profiler, ask)()
elif calls.startswith("export"):
    getattr(profiler, calls)(path)
