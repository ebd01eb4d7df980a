"""Threads that share a domain and a task's range, with no global lock."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

import rangemark

domain = rangemark.Domain("app", "APP_ROCTX")


@domain.instrument(name="leaf")
def leaf():
    pass


def work(_):
    for _ in range(10_000):
        with rangemark.Domain("app", "APP_ROCTX").range("shared"):
            leaf()


async def main():
    with domain.range("task"):
        await asyncio.gather(*(asyncio.to_thread(asyncio.run, steps()) for _ in range(8)))


async def steps():
    for _ in range(10_000):
        leaf()


with ThreadPoolExecutor(8) as pool:
    list(pool.map(work, range(8)))
asyncio.run(main())
assert not sys._is_gil_enabled()
