"""Prints the nanoseconds of CPU for one `with` statement of each tool that the arguments name."""

import contextlib
import importlib
import json
import statistics
import sys
import time
import timeit

OURS = "import rangemark; mylib = rangemark.Domain('bench', 'BENCH_ROCTX')"
CASES = {
    "empty": ("import empty; mylib = empty.Empty()", "mylib.range('step')"),
    "bare": ("import empty; mylib = empty.Empty()", "mylib"),
    "rangemark": (OURS, "mylib.range('step')"),
    "fields": (OURS, "mylib.range('step', flops=2000, bytes=8000)"),
    "nvtx": ("import nvtx", "nvtx.annotate('step')"),
    "torch": ("from torch.profiler import record_function", "record_function('step')"),
}


def main(names: list[str]) -> None:
    # Most programs have imported it, which gives a range more to check.
    importlib.import_module("asyncio")
    has_torch = "torch" in names
    count = 10_000 if has_torch else 200_000
    times: dict[str, list[float]] = {name: [] for name in names}
    profile = (
        importlib.import_module("torch.profiler").profile if has_torch else contextlib.nullcontext
    )
    with profile():
        for _ in range(9):
            for name in names:
                setup, manager = CASES[name]
                timer = timeit.Timer(f"with {manager}: pass", setup, time.process_time)
                times[name].append(1e9 * timer.timeit(count) / count)
    print(json.dumps({name: statistics.median(each) for name, each in times.items()}))


main(sys.argv[1:])
