import rangemark

mylib = rangemark.Domain("mylib", "MYLIB_ROCTX")


def rows(recording, **options):
    report = recording.report(**options).to_dict()
    assert (report["anomalies"], report["dropped"]) == ({}, 0)
    return {"/".join(row["path"]): row for row in report["ranges"]}


def calls(work):
    with rangemark.record() as recording:
        work()
    found = rows(recording)
    assert not any(row["open"] for row in found.values())
    return {path: row["calls"] for path, row in found.items()}


def leaf(name="leaf"):
    with mylib.range(name):
        pass
