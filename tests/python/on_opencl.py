"""Runs five kernels through pyopencl's own loader, and prints the sum of their events' times."""

import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
source = "kernel void fill(global int *x) { x[get_global_id(0)] = 1; }"
fill = cl.Program(context, source).build().fill
buffer = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 4096)
events = [fill(queue, (1024,), None, buffer) for _ in range(5)]
queue.finish()
print("fill:", sum(event.profile.end - event.profile.start for event in events))
