"""A pool of `multiprocessing`. With a directory it records itself, and then starts another pool."""

import contextlib
import multiprocessing
import sys

import rangemark
from helpers import mylib


@mylib.instrument
def square(number):
    return number * number


def work(method):
    pool = multiprocessing.get_context(method).Pool(2)
    with mylib.range("map"):
        assert sum(pool.map(square, range(20))) == 2470
    pool.close()
    pool.join()


if __name__ == "__main__":
    method, *directory = sys.argv[1:]
    with rangemark.record(*directory) if directory else contextlib.nullcontext():
        work(method)
    if directory:
        work(method)
