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
    from rangemark._report import Diff, Report, diff, report
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'rangemark' has no attribute {name!r}")
        from rangemark import _recording, _report

        return getattr(_recording if name.lower().startswith("record") else _report, name)

    def __dir__() -> list[str]:
        return __all__


__all__ = ["Diff", "Domain", "Recording", "Report", "__version__", "diff", "record", "report"]


def _watch_workers() -> None:
    """A worker of `multiprocessing` may end with `_exit`, which runs no handler of ours."""
    if util := sys.modules.get("multiprocessing.util"):

        def conclude_at_the_end(_: object) -> None:
            util.Finalize(None, _native.conclude, exitpriority=-1000)

        # A worker forgets its finalizers as it starts, and then calls these.
        util.register_after_fork(_native, conclude_at_the_end)
        if util.process.parent_process() is not None:
            conclude_at_the_end(None)


_watch_workers()
os.register_at_fork(after_in_child=_watch_workers)


class _CompilerWatch:
    """Finds no module. It only learns when `torch.compile` is about to be usable."""

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> None:
        if name == "torch._dynamo" and not cls.has_seen_it:
            cls.has_seen_it = True
            from rangemark import _torch

            _torch.hide_from_compiler()

    has_seen_it = False


if "torch._dynamo" in sys.modules:
    _CompilerWatch.find_spec("torch._dynamo")
else:
    sys.meta_path.insert(0, _CompilerWatch)
