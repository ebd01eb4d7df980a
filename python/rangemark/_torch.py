"""Getting along with `torch.compile` and `torch.profiler`. It is imported only once PyTorch has been."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

from rangemark._decorator import with_own_code
from rangemark._native import Domain


def hide_from_compiler() -> None:
    """Dynamo breaks its graph at a native method. It looks into these, and finds nothing to do."""
    compiler = getattr(sys.modules.get("torch"), "compiler", None)
    if (is_compiling := getattr(compiler, "is_dynamo_compiling", None)) is None:
        return

    def hide(name: str, compiled: Callable[[], Any]) -> None:
        native = getattr(Domain, name)

        def method(*arguments: Any, **fields: Any) -> Any:
            return compiled() if is_compiling() else native(*arguments, **fields)

        # With `__wrapped__`, Dynamo would go for the native method after all.
        del functools.update_wrapper(method, native).__wrapped__
        setattr(Domain, name, with_own_code(method))

    hide("range", contextlib.nullcontext)
    hide("mark", lambda: None)
    hide("is_enabled", lambda: False)


def annotate(name: str) -> Any:
    """Opens an annotation for `torch.profiler`. None under `emit_nvtx`, which has the range already."""
    torch = sys.modules["torch"]
    if torch._C._autograd._profiler_type().name != "KINETO":
        return None
    annotation = torch.profiler.record_function(name)
    annotation.__enter__()
    return annotation
