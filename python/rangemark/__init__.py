"""Ranges that cost next to nothing until they are switched on, in one tree with a native library's.

    mylib = rangemark.Domain("mylib", "MYLIB_ROCTX")
    with rangemark.record() as recording:
        with mylib.range("step", flops=n):
            ...
    print(recording.report())
"""

import os
import sys

from rangemark import _native
from rangemark._native import Domain, __version__

# Importing `typing` would take longer than all the rest.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from rangemark._recording import Recording, record
    from rangemark._report import Report, report
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'rangemark' has no attribute {name!r}")
        from rangemark import _recording, _report

        return getattr(_recording if name.lower().startswith("record") else _report, name)

    def __dir__() -> list[str]:
        return __all__


__all__ = ["Domain", "Recording", "Report", "__version__", "record", "report"]


def _conclude_at_workers_end(_: object = None) -> None:
    """A forked worker of `multiprocessing` ends with `_exit`, which runs no handler of ours."""
    from multiprocessing import util

    util.Finalize(None, _native.conclude, exitpriority=-1000)


def _in_child() -> None:
    # A worker forgets its finalizers as it starts, and then calls these.
    if util := sys.modules.get("multiprocessing.util"):
        util.register_after_fork(_native, _conclude_at_workers_end)


os.register_at_fork(after_in_child=_in_child)
