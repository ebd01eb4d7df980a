"""Prints the seconds of 100,000 launches, `bare` or `profiled`, or the profiler's GPU `events`.

It prints null without PyTorch and CUDA.
"""

import contextlib
import importlib.util
import sys
import time


def main(mode: str) -> str:
    if importlib.util.find_spec("torch") is None:
        return "null"
    torch = importlib.import_module("torch")
    if not torch.cuda.is_available():
        return "null"
    tensor = torch.zeros(1, device="cuda").add_(1)
    activities = [torch.profiler.ProfilerActivity.CUDA]
    profiler = torch.profiler.profile(activities=activities)
    with profiler if mode != "bare" else contextlib.nullcontext():
        start = time.perf_counter()
        for _ in range(100_000):
            tensor.add_(1)
        torch.cuda.synchronize()
    if mode == "events":
        on_device = torch.autograd.DeviceType.CUDA
        return str(sum(event.device_type == on_device for event in profiler.events()))
    return str(time.perf_counter() - start)


print(main(sys.argv[1]))
