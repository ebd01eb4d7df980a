import asyncio
import contextlib
import inspect
import time
import weakref

import native
import pytest
import rangemark
import uvloop
from helpers import calls, leaf, mylib, rows


@mylib.instrument
async def fetch(name):
    leaf()
    with mylib.range(name):
        await asyncio.sleep(0.01)
        native.call()
    return name


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_concurrent_coroutines_are_siblings_on_any_loop(run):
    @mylib.instrument
    async def main():
        assert await asyncio.gather(fetch("x"), fetch("y")) == ["x", "y"]

    assert inspect.iscoroutinefunction(main)
    run(main())
    each = {f"main/fetch/{name}{below}": 1 for name in "xy" for below in ["", "/a", "/a/slim"]}
    assert calls(lambda: run(main())) == {"main": 1, "main/fetch": 2, "main/fetch/leaf": 2, **each}


@contextlib.contextmanager
def wrapped(name):
    with mylib.range(name):
        yield


async def with_blocks():
    async def task(name, block):
        with block(name):
            for _ in range(2):
                await asyncio.sleep(0)
                leaf()

    async def unmarked():
        for _ in range(3):
            await asyncio.sleep(0)
            leaf("unmarked")

    beside = asyncio.create_task(unmarked())
    with mylib.range("main"):
        await asyncio.gather(task("x", mylib.range), task("y", wrapped))
        outliving = asyncio.create_task(task("late", mylib.range))
    await asyncio.gather(beside, outliving)
    leaf("after")


def test_with_blocks_in_concurrent_tasks_are_siblings():
    tree = {"main": 1, "main/x": 1, "main/y": 1, "main/late": 1, "unmarked": 3, "after": 1}
    leaves = {f"main/{name}/leaf": 2 for name in ["x", "y", "late"]}
    assert calls(lambda: asyncio.run(with_blocks())) == tree | leaves
    # Nothing tells us when this loop switches tasks, so a plain range has no parent and no wrong one.
    assert calls(lambda: uvloop.run(with_blocks())) == tree | {"leaf": 6}


def test_ordinary_code_under_a_loop_has_its_self_time_as_in_a_notebook():
    def cell():
        with mylib.range("outer"), wrapped("inner"):
            time.sleep(0.05)

    async def kernel():
        cell()

    with rangemark.record() as recording:
        asyncio.run(kernel())
    found = rows(recording)
    assert found["outer"]["self_ns"] == pytest.approx(
        found["outer"]["total_ns"] - found["outer/inner"]["total_ns"]
    )


def test_a_cancelled_task_ends_its_ranges():
    async def main():
        task = asyncio.create_task(fetch("x"))
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        leaf("after")

    assert calls(lambda: asyncio.run(main())) == {
        "fetch": 1,
        "fetch/leaf": 1,
        "fetch/x": 1,
        "after": 1,
    }


@mylib.instrument
def echo():
    with mylib.range("loop"):
        received = None
        while received != "stop":
            leaf()
            try:
                received = yield received
            except KeyError:
                received = "caught"
    return "result"


def test_a_generator_is_one_call_and_no_parent_of_its_consumers_ranges():
    def work():
        first, second = echo(), echo()
        assert [next(first), next(second), first.send(1), first.throw(KeyError())] == [
            None,
            None,
            1,
            "caught",
        ]
        leaf("consumer")
        with pytest.raises(StopIteration, match="result"):
            first.send("stop")
        second.close()

    assert inspect.isgeneratorfunction(echo)
    work()
    assert calls(work) == {"echo": 2, "echo/loop": 2, "echo/loop/leaf": 4, "consumer": 1}


def test_a_generator_does_not_keep_what_it_has_given():
    @mylib.instrument
    def batches():
        while True:
            yield {1}

    with rangemark.record(), contextlib.closing(batches()) as generator:
        given = weakref.ref(next(generator))
        assert given() is None


def test_an_async_generator_is_one_call_and_is_closed_with_its_loop(caplog):
    closed, kept = [], []

    @mylib.instrument
    async def ticks():
        try:
            for tick in range(2):
                await asyncio.sleep(0)
                leaf()
                yield tick
        finally:
            await asyncio.sleep(0)
            closed.append(True)

    async def main():
        async for _ in ticks():
            leaf("consumer")
        kept.append(ticks())
        assert await anext(kept[-1]) == 0

    asyncio.run(main())
    assert calls(lambda: asyncio.run(main())) == {"ticks": 2, "ticks/leaf": 3, "consumer": 2}
    assert (len(closed), caplog.records) == (4, [])
