"""Ranges from Python, through the functions in rangemark_api.h.

rangemark run -- python3 examples/python/ranges.py
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager

# `rangemark run` sets the variable.
library = ctypes.CDLL(os.environ.get("RANGEMARK_LIBRARY") or "librangemark.so.0")
library.rangemark_domain_get.argtypes = [ctypes.c_char_p, ctypes.c_char_p]
library.rangemark_domain_get.restype = ctypes.c_void_p
library.rangemark_begin.argtypes = [ctypes.c_void_p, ctypes.c_char_p]
library.rangemark_begin.restype = ctypes.c_uint64
library.rangemark_end.argtypes = [ctypes.c_uint64]
library.rangemark_end.restype = None

DOMAIN: int = library.rangemark_domain_get(b"script", b"SCRIPT_ROCTX")


@contextmanager
def marked(name: str) -> Iterator[None]:
    """Make the body of a `with`, or each call of a function, one range."""
    token = library.rangemark_begin(DOMAIN, name.encode())
    try:
        yield
    finally:
        library.rangemark_end(token)


@marked("sum of squares")
def sum_of_squares(count: int) -> int:
    return sum(number * number for number in range(count))


if __name__ == "__main__":
    with marked("solve"):
        print([sum_of_squares(count) for count in (10, 100, 1000)])
