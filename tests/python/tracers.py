"""`tracers.py TOOL` has that tool trace a small program, and prints the trace's path."""

import glob
import sys


def leaf(count):
    return sum(range(count))


def outer():
    for _ in range(5):
        leaf(10_000)


def viztracer():
    from viztracer import VizTracer

    with VizTracer(output_file="viztracer.json", verbose=0, log_func_args=True) as tracer:
        secret = "SECRET"
        (lambda token: outer())(secret)
        tracer.log_instant("done")
    return "viztracer.json"


def onnxruntime():
    import numpy
    import onnxruntime
    from onnx import TensorProto, helper

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [64, 64]) for name in "xy")
    nodes = [
        helper.make_node("MatMul", ["x", "x"], ["h"], name="product"),
        helper.make_node("Relu", ["h"], ["y"], name="relu"),
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "graph", [x], [y]),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=9,
    )
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    for _ in range(5):
        session.run(None, {"x": numpy.ones((64, 64), numpy.float32)})
    return session.end_profiling()


def jax():
    import jax

    product = jax.jit(lambda x: x @ x)
    x = product(jax.numpy.ones((64, 64))).block_until_ready()
    with jax.profiler.trace("jax", create_perfetto_trace=True):
        for _ in range(5):
            with jax.profiler.TraceAnnotation("step"):
                product(x).block_until_ready()
    return glob.glob("jax/**/*.trace.json.gz", recursive=True)[0]


if __name__ == "__main__":
    print(globals()[sys.argv[1]]())
