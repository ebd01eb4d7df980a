"""Ranges in code that is suspended and resumed: asyncio's tasks, coroutines and generators.

Such a range is on its thread's stack only during its own steps, which keeps concurrent tasks apart.
A context variable has each task's ranges, and whatever runs a step enters them for that long: the
decorator's driver, or a wrapper around asyncio's callbacks.
"""

from __future__ import annotations

import functools
import inspect
import sys
import threading
import types
from collections.abc import Coroutine, Generator
from contextvars import ContextVar
from typing import Any

from rangemark._native import Range, Started, count_drivers

_innermost: ContextVar[Open | None] = ContextVar("rangemark", default=None)


class Open:
    """A range that has started, and the one that its task was in."""

    def __init__(self, started: Started, parent: Open | None) -> None:
        self.started, self.parent = started, parent
        self.has_ended = self.has_ended_early = False

    def chain(self) -> list[Open]:
        """Outermost first. A task that outlives the range that made it is still its child."""
        chain, above = [self], self.parent
        while above is not None:
            if not above.has_ended:
                chain.append(above)
            above = above.parent
        return chain[::-1]

    def end(self) -> None:
        innermost = _innermost.get()
        if innermost is self:
            innermost = self.parent
            while innermost is not None and innermost.has_ended_early:
                innermost = innermost.parent
            _innermost.set(innermost)
        else:
            self.has_ended_early = True
        self.has_ended = True
        _follow_task()
        self.started.stop()


class Step:
    """The ranges that one step has put on its thread's stack, with their tokens."""

    def __init__(self) -> None:
        self.entered: list[tuple[Open, int]] = []

    def follow(self, innermost: Open | None) -> None:
        outer = {one for step in _thread.steps if step is not self for one, _ in step.entered}
        wanted = [one for one in innermost.chain() if one not in outer] if innermost else []
        while [one for one, _ in self.entered] != wanted[: len(self.entered)]:
            Started.leave(self.entered.pop()[1])
        self.entered += [(one, one.started.enter()) for one in wanted[len(self.entered) :]]

    def __enter__(self) -> Step:
        _thread.steps.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.leave()
        _thread.steps.pop()

    def leave(self) -> None:
        while self.entered:
            Started.leave(self.entered.pop()[1])


class _Thread(threading.local):
    def __init__(self) -> None:
        # The first is that of a callback which began before the wrapper was there.
        self.steps = [Step()]


_thread = _Thread()


@functools.cache
def _wrap_callbacks() -> None:
    """asyncio has no hook for a switch of tasks. Until a range needs one, nothing is changed."""
    handle: Any = sys.modules["asyncio"].Handle
    run = handle._run

    @functools.wraps(run)
    def run_in_its_ranges(self: Any) -> None:
        _thread.steps[0].leave()
        with Step() as step:
            if innermost := self._context.get(_innermost):
                step.follow(innermost)
            run(self)

    handle._run = run_in_its_ranges


def _running_loop() -> object:
    return getattr(sys.modules.get("asyncio"), "_get_running_loop", lambda: None)()


def _has_wrapped_loop() -> bool:
    """Another loop, such as uvloop's, would run its next task inside this one's ranges."""
    loop = _running_loop()
    if loop is None or not isinstance(loop, sys.modules["asyncio"].BaseEventLoop):
        return False
    _wrap_callbacks()
    return True


def _follow_task() -> None:
    if _has_wrapped_loop() or len(_thread.steps) > 1:
        _thread.steps[-1].follow(_innermost.get())


def _start(marker: Range) -> Started | None:
    with Step() as step:
        step.follow(_innermost.get())
        return marker._start()


def _can_suspend(frame: types.FrameType | None) -> bool:
    """Whether a `with` block here can. A generator's, or a wrapper's, does so with its caller."""
    while frame is not None:
        code = frame.f_code
        if code is Call.drive.__code__:
            return True
        if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            return True
        is_wrapper = code.co_name in ("__enter__", "enter_context")
        frame = frame.f_back if is_wrapper or code.co_flags & inspect.CO_GENERATOR else None
    return False


def begin(marker: Range) -> Open | None:
    """Called by a `with` statement. None if an ordinary range will do."""
    started = _start(marker) if _can_suspend(sys._getframe().f_back) else None
    if started is None:
        return None
    opened = Open(started, _innermost.get())
    _innermost.set(opened)
    _follow_task()
    return opened


class Call:
    """One call of a decorated generator or coroutine, from its first step."""

    def __init__(self, marker: Range) -> None:
        started = _start(marker)
        self.own = self.innermost = started and Open(started, None)
        _has_wrapped_loop()

    def __enter__(self) -> Call:
        return self

    def __exit__(self, *_: object) -> None:
        if self.own:
            self.own.has_ended = True
            self.own.started.stop()

    @types.coroutine
    def drive(
        self, inner: Generator[Any, Any, Any] | Coroutine[Any, Any, Any]
    ) -> Generator[Any, Any, Any]:
        """`yield from inner`. What passes is in a list, so that no variable keeps it alive."""
        advance: Any = inner.send
        passing: list[Any] = [None]
        while True:
            outside = _innermost.set(self.innermost)
            count_drivers(1)
            try:
                with Step() as step:
                    step.follow(self.innermost)
                    passing.append(advance(passing.pop()))
            except StopIteration as stop:
                return stop.value
            finally:
                count_drivers(-1)
                self.innermost = _innermost.get()
                _innermost.reset(outside)
            try:
                passing.append((yield passing.pop()))
                advance = inner.send
            except BaseException as error:
                passing.append(error)
                advance = inner.throw
