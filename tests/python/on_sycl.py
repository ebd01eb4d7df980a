"""Runs kernels and copies of unified shared memory through SYCL, and prints their events' times."""

import dpctl
import dpctl.memory
import dpctl.program
import numpy as np

queue = dpctl.SyclQueue("opencl:cpu", property="enable_profiling")
source = "kernel void fill(global int *x) { x[get_global_id(0)] = 1; }"
fill = dpctl.program.create_program_from_source(queue, source).get_sycl_kernel("fill")
first, second = (dpctl.memory.MemoryUSMDevice(1 << 20, queue=queue) for _ in range(2))


def total(events):
    queue.wait()
    return sum(event.profiling_info_end - event.profiling_info_start for event in events)


print("fill:", total([queue.submit_async(fill, [first], [1 << 18]) for _ in range(5)]))
host = np.zeros(1 << 20, dtype=np.uint8)
copies = [queue.memcpy_async(second, first, 1 << 20) for _ in range(3)]
queue.wait()
print("copy:", total([*copies, queue.memcpy_async(host, second, 1 << 20)]))
assert host.view(np.int32).all()
