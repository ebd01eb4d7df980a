import functools
import inspect
import pickle
import subprocess
import sys

import numpy
import pytest
import rangemark
from helpers import calls, leaf, mylib, rows


def test_fields_marks_and_sources():
    values = [True, -3, 2**64 - 1, 0.5, "é\udc80", numpy.int32(7), numpy.float32(1.5), 2**70]
    with rangemark.record() as recording:
        line = inspect.currentframe().f_lineno + 2
        for value in values:
            with mylib.range("step", n=value, name="a field too", flops=10):
                mylib.mark("done", residual=1e-9)
    report = recording.report(by="n").to_dict()
    found = [row["by"]["n"] for row in report["ranges"]]
    assert all(one in found for one in [True, -3, 2**64 - 1, 0.5, 7, 1.5, 2.0**70])
    assert any(str(one).startswith("é\ufffd") for one in found)
    assert [(mark["path"], mark["count"]) for mark in report["marks"]] == [(["step", "done"], 8)]
    step = rows(recording)["step"]
    assert (step["flops"]["total"], step["source"]) == (80, {"file": __file__, "line": line})


def test_the_switch():
    domain = rangemark.Domain("switched", "SWITCHED_ROCTX")
    assert pickle.loads(pickle.dumps(domain)) is domain and domain.name == "switched"
    assert not domain.is_enabled()
    with rangemark.record():
        assert domain.is_enabled()
    assert not domain.is_enabled()
    domain.enable()
    assert domain.is_enabled()
    domain.disable()
    script = "import rangemark; print(rangemark.Domain('a', 'A_ROCTX').is_enabled())"
    assert (
        subprocess.check_output([sys.executable, "-c", script], env={"A_ROCTX": "on"}) == b"True\n"
    )


def test_an_exception_passes_through_and_ends_the_ranges():
    @mylib.instrument(name="outer")
    def fail():
        with mylib.range("inner"):
            raise KeyError("theirs")

    def work():
        with pytest.raises(KeyError, match="theirs"):
            fail()
        leaf()

    work()
    assert calls(work) == {"outer": 1, "outer/inner": 1, "leaf": 1}


class Solver:
    @mylib.instrument
    def solve(self, a, *, b=2):
        """Its documentation."""
        return self.of_class() + self.alone() + a + b

    @mylib.instrument
    @classmethod
    def of_class(cls):
        return 10

    @staticmethod
    @mylib.instrument
    def alone():
        return 100


def test_the_decorator_keeps_what_it_wraps():
    assert (Solver.solve.__doc__, str(inspect.signature(Solver.solve))) == (
        "Its documentation.",
        "(self, a, *, b=2)",
    )
    assert pickle.loads(pickle.dumps(Solver.solve)) is Solver.solve
    with rangemark.record() as recording:
        assert Solver().solve(1) == 113
        assert mylib.instrument(functools.partial(max, 3))(4) == 4
    found = rows(recording)
    assert set(found) == {
        "Solver.solve",
        "Solver.solve/Solver.of_class",
        "Solver.solve/Solver.alone",
        "partial",
    }
    assert found["Solver.solve"]["source"] == {
        "file": __file__,
        "line": inspect.getsourcelines(Solver.solve)[1],
    }


def test_a_range_may_be_entered_again():
    def work():
        step = mylib.range("step")
        with step, step:
            leaf()
        with pytest.raises(RuntimeError, match="not been entered"):
            step.__exit__(None, None, None)

    assert calls(work) == {"step": 1, "step/step": 1, "step/step/leaf": 1}


@pytest.mark.parametrize(
    ("error", "misuse"),
    [
        (TypeError, lambda: mylib.range()),
        (TypeError, lambda: mylib.range(3)),
        (TypeError, lambda: mylib.range("a", "b")),
        (TypeError, lambda: mylib.range(name="a")),
        (TypeError, lambda: mylib.range("a", n=None)),
        (TypeError, lambda: mylib.mark(b"a")),
        (TypeError, lambda: mylib.mark("a", n=[1])),
        (TypeError, lambda: rangemark.Domain.range(3, "a")),
        (TypeError, lambda: mylib.instrument("name")),
        (TypeError, lambda: mylib.instrument(Solver)),
        (TypeError, lambda: rangemark.Domain("a")),
        (ValueError, lambda: rangemark.Domain("a", "")),
        (AttributeError, lambda: rangemark.recrod),
        (RuntimeError, lambda: rangemark.record().report()),
    ],
)
def test_a_misuse_raises_the_same_on_and_off(error, misuse):
    with pytest.raises(error):
        misuse()
    with rangemark.record(), pytest.raises(error):
        misuse()


def test_a_number_that_cannot_be_read_is_unknown_and_no_error():
    with rangemark.record() as recording, mylib.range("step", flops=numpy.zeros(3)):
        pass
    assert rows(recording)["step"]["flops"]["total"] is None


def test_markers_keep_no_reference():
    name, text = "".join(["na", "me"]), "".join(["te", "xt"])

    def work():
        with mylib.range(name, text=text):
            mylib.mark(name, text=text)

    before = sys.getrefcount(name), sys.getrefcount(text)
    for _ in range(3):
        work()
        with rangemark.record():
            work()
    assert (sys.getrefcount(name), sys.getrefcount(text)) == before


def test_importing_takes_no_other_module():
    script = "import sys; old = set(sys.modules); import rangemark; print(*sorted(set(sys.modules) - old))"
    assert (
        subprocess.check_output([sys.executable, "-c", script]) == b"rangemark rangemark._native\n"
    )
