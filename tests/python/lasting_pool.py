"""A pool that starts inside one recording and lives on into the next."""

import multiprocessing
import sys

import rangemark

domain = rangemark.Domain("pool", "POOL_ROCTX")


def job(_):
    with domain.range("job"):
        pass


def calls(recording):
    return {row["path"][-1]: row["calls"] for row in recording.report().to_dict()["ranges"]}


if __name__ == "__main__":
    with rangemark.record() as first:
        pool = multiprocessing.get_context(sys.argv[1]).Pool(2)
        pool.map(job, range(10))
    at_its_end = calls(first)
    with rangemark.record() as second, domain.range("epoch"):
        pool.map(job, range(100))
    assert at_its_end == calls(first) == {"job": 10}
    assert "children that were already running" in str(second.report()), second.report()
    pool.close()
    pool.join()
