"""Recording a stretch of this process, and of the workers that it starts meanwhile."""

from __future__ import annotations

import atexit
import contextlib
import multiprocessing
import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

from rangemark._native import Window
from rangemark._report import Option, Report


def _settings() -> dict[str, Any]:
    """What `multiprocessing` hands to each new worker, however that is started."""
    return multiprocessing.current_process()._config  # type: ignore[attr-defined, no-any-return]


class _Invitation:
    """A worker that unpickles this records until the window ends. A forked one does so anyway."""

    def __init__(self, directory: Path, host: list[int] | None) -> None:
        self.directory = directory
        self.host = host

    def __reduce__(self) -> tuple[Any, ...]:
        return _accept, (self.directory, self.host)


def _accept(directory: Path, host: list[int] | None) -> _Invitation:
    # The worker has work to do, whether or not it can record.
    with contextlib.suppress(OSError, RuntimeError):
        atexit.register(Window(directory, host).close)
    return _Invitation(directory, host)


def _remove(directory: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(directory, ignore_errors=True)


class Recording:
    """What `record` gives. It records until its `with` block ends."""

    directory: Path
    """Where the files are."""

    def __init__(self, directory: str | os.PathLike[str] | None = None) -> None:
        self._window: Window | None = None
        self._earlier: set[Path] | None = None
        if directory is None:
            directory = tempfile.mkdtemp(prefix="rangemark-")
            weakref.finalize(self, _remove, Path(directory), os.getpid())
        self.directory = Path(directory).absolute()

    def __enter__(self) -> Recording:
        earlier = set(self.directory.glob("*.rmk"))
        self._window = Window(self.directory)
        if self._earlier is None:
            self._earlier = earlier
        _settings()["rangemark"] = _Invitation(self.directory, self._window.invitation())
        return self

    def __exit__(self, *_: object) -> None:
        if self._window is not None:
            self._window.close()
            _settings().pop("rangemark", None)
        self._window = None

    def report(self, **options: Option) -> Report:
        """The report of what this has recorded. The options are those of `rangemark.report`."""
        if self._earlier is None:
            raise RuntimeError(
                "nothing was recorded; write `with rangemark.record() as recording:`"
            )
        files = sorted(set(self.directory.glob("*.rmk")) - self._earlier)
        return Report(files or [self.directory], options, self)


def record(directory: str | os.PathLike[str] | None = None) -> Recording:
    """Switches on every domain in the process for a `with` block, Rust's and C's too, and records.

    With no directory, the files last as long as the recording and its reports. Entering raises
    RuntimeError if the process is recording already, as it is under `rangemark run`.
    """
    return Recording(directory)
