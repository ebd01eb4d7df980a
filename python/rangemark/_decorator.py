"""`Domain.instrument`. Each wrapper is the same kind of function as the one that it wraps."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from rangemark._native import OFF, Domain
from rangemark._tasks import Call

Function = Callable[..., Any]


def _is_off(marker: object) -> bool:
    """Under `torch.compile` every range is off, and is another object."""
    return marker is OFF or isinstance(marker, contextlib.nullcontext)


def with_own_code(wrapper: Function) -> Function:
    """`torch.compile` keeps its results with a code object, and gives up after a few for one."""
    wrapper.__code__ = wrapper.__code__.replace(co_name=wrapper.__name__)
    return wrapper


def _plain(domain: Domain, name: str, function: Function) -> Function:
    def wrapper(*args: Any, **keywords: Any) -> Any:
        with domain.range(name):
            return function(*args, **keywords)

    return wrapper


def _generator(domain: Domain, name: str, function: Function) -> Function:
    def wrapper(*args: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        if _is_off(marker := domain.range(name)):
            return (yield from function(*args, **keywords))
        with Call(marker) as call:
            return (yield from call.drive(function(*args, **keywords)))

    return wrapper


def _coroutine(domain: Domain, name: str, function: Function) -> Function:
    async def wrapper(*args: Any, **keywords: Any) -> Any:
        if _is_off(marker := domain.range(name)):
            return await function(*args, **keywords)
        with Call(marker) as call:
            return await call.drive(function(*args, **keywords))

    return wrapper


def _first_step(inner: AsyncGenerator[Any, Any]) -> Any:
    """The event loop closes the wrapper, which closes this. It must not close both."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _async_generator(domain: Domain, name: str, function: Function) -> Function:
    async def wrapper(*args: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        inner, marker = function(*args, **keywords), domain.range(name)
        with contextlib.nullcontext() if _is_off(marker) else Call(marker) as call:
            step = _first_step(inner)
            while True:
                try:
                    passing = [await (call.drive(step) if call else step)]
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield passing.pop()))
                except BaseException as error:
                    step = inner.athrow(error)

    return wrapper


_KINDS: list[tuple[Callable[[Any], bool], Callable[[Domain, str, Function], Function]]] = [
    (inspect.iscoroutinefunction, _coroutine),
    (inspect.isgeneratorfunction, _generator),
    (inspect.isasyncgenfunction, _async_generator),
]


def decorator(domain: Domain, name: str | None) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        if isinstance(function, staticmethod | classmethod):
            return type(function)(decorate(function.__func__))
        if not callable(function) or isinstance(function, type):
            raise TypeError(
                f"instrument takes a function, not {function!r}; for a name, write name=..."
            )
        qualified = getattr(function, "__qualname__", type(function).__name__)
        shown = qualified.rpartition("<locals>.")[2] if name is None else name
        if code := getattr(inspect.unwrap(function), "__code__", None):
            domain._locate(shown, code.co_filename, code.co_firstlineno)
        wrap = next((wrap for is_it, wrap in _KINDS if is_it(function)), _plain)
        return with_own_code(functools.wraps(function)(wrap(domain, shown, function)))

    return decorate
