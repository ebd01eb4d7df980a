import gc
import io
import subprocess
import sys
from pathlib import Path

import pandas
import pytest
import rangemark
from helpers import leaf, mylib, rows

COMMAND = Path(sys.executable).with_name("rangemark")


def test_the_dataframe_has_the_csvs_columns_and_names_stay_text():
    names = ["=1+1", "NA", "007", 'a,"b"\n', "<script>"]
    with rangemark.record() as recording:
        for name in names:
            leaf(name)
    report = recording.report()
    frame, csv = (
        report.to_pandas(),
        subprocess.check_output([COMMAND, "report", "--format=csv", recording.directory]),
    )
    assert list(frame.columns) == list(pandas.read_csv(io.BytesIO(csv)).columns)
    assert sorted(frame["name"]) == sorted(names) and frame["calls"].sum() == 5
    assert str(report).startswith("range ") and "<script" not in report._repr_html_()


def test_a_directory_keeps_each_recording_and_a_temporary_one_goes_with_its_report(tmp_path):
    for name in ["first", "second"]:
        with rangemark.record(tmp_path) as recording:
            leaf(name)
        assert list(rows(recording)) == [name]
    assert list(
        rangemark.report(tmp_path, flat=True, name=["sec"], top=None).to_pandas()["name"]
    ) == ["second"]
    with rangemark.record() as recording:
        leaf()
    directory, report = recording.directory, recording.report()
    del recording
    assert len(report.to_pandas()) == 1
    del report
    gc.collect()
    assert not directory.exists()


def test_diff_gives_a_verdict_and_refuses_what_it_cannot_judge(tmp_path):
    for side, calls in [("before", 2), ("after", 4)]:
        with rangemark.record(tmp_path / side):
            for _ in range(calls):
                leaf()
    sides = tmp_path / "before", tmp_path / "after"
    diff = rangemark.diff(*sides, metric="calls", fail_above=50)
    assert diff.verdict == "fail" and "| 2 → 4 |" in diff.to_markdown() and "FAILS" in str(diff)
    assert rangemark.diff(*sides).verdict is None
    with pytest.raises(ValueError, match="nothing was compared"):
        rangemark.diff(*sides, fail_above=50, name="misspelt")


def test_errors_name_their_cause(tmp_path):
    with rangemark.record() as recording:
        leaf()
        with pytest.raises(RuntimeError, match="recording already"), rangemark.record():
            pass
        assert mylib.is_enabled()
    with pytest.raises(NotADirectoryError), rangemark.record(Path(__file__) / "below"):
        pass
    with pytest.raises(ValueError, match="-missing"):
        rangemark.report("-missing")
    with pytest.raises(ValueError, match="did you mean self"):
        recording.report(sort="slef")
    with pytest.raises(ValueError, match="--nonsense"):
        recording.report(nonsense=1)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("way", ["run", "record"])
def test_workers_record(method, way, tmp_path):
    script = [sys.executable, "workers.py", method]
    line = [COMMAND, "run", "-o", tmp_path, *script] if way == "run" else [*script, tmp_path]
    subprocess.run(line, check=True)
    report = rangemark.report(tmp_path, flat=True).to_dict()
    assert {row["path"][0]: row["calls"] for row in report["ranges"]} == {"map": 1, "square": 20}
    assert all(process["complete"] for process in report["processes"])


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_pool_that_lives_on_changes_no_recording_and_is_named_in_the_next(method):
    subprocess.run([sys.executable, "lasting_pool.py", method], check=True)
