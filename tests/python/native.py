"""Python calls the C library `a`, which calls the Rust library `slim`."""

import ctypes
import sys

import rangemark

script = rangemark.Domain("script", "SCRIPT_ROCTX")
a, slim = ctypes.CDLL("./liba.so"), ctypes.CDLL("./libslim.so")
Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def call():
    a.a_run(Callback(lambda _: slim.slim_run(Callback(lambda _: None), None)), None)


def step():
    with script.range("step"):
        call()


if __name__ == "__main__" and len(sys.argv) == 1:
    step()
elif __name__ == "__main__":
    # The libraries have been used, and found off, before the recording.
    step()
    with rangemark.record() as recording:
        step()
    step()
    report = recording.report()
    rows = ("/".join(row["path"]) for row in report.to_dict()["ranges"] if row["calls"] == 1)
    print(report._repr_html_() if sys.argv[1] == "notebook" else "\n".join(rows))
