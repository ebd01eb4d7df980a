"""Reports, which the `rangemark` command computes in a process of its own."""

from __future__ import annotations

import functools
import html
import importlib.metadata
import io
import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pandas

Option: TypeAlias = str | int | float | bool | Sequence[str] | None
StrPath: TypeAlias = str | os.PathLike[str]

_TEXTS = ["path", "name", "domain", "file"]
# The statuses of a pass, a failure and an undecided comparison.
_VERDICTS = (0, 3, 4)


@functools.cache
def _command() -> str:
    """The one that was installed with this package, whose environment need not be active."""
    files = importlib.metadata.files("rangemark") or []
    paths = (str(file.locate()) for file in files if file.match("bin/rangemark"))
    return next(filter(os.path.exists, paths), "rangemark")


def _flags(name: str, value: Option) -> list[str]:
    flag = "--" + name.rstrip("_").replace("_", "-")
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    return [f"{flag}={one}" for one in (value if isinstance(value, list | tuple) else [value])]


class _Answer:
    """What a subcommand writes. `str` makes the table of it, and a notebook shows the page."""

    _SUBCOMMAND = "report"

    def __init__(
        self, paths: Sequence[StrPath], options: Mapping[str, Option], owner: object = None
    ) -> None:
        flags = [flag for name, value in options.items() for flag in _flags(name, value)]
        self._arguments = [*flags, "--", *(os.path.abspath(path) for path in paths)]
        self._owner = owner
        self._table = self._written("table")

    def _written(self, form: str) -> str:
        line = [_command(), self._SUBCOMMAND, f"--format={form}", *self._arguments]
        done = subprocess.run(line, capture_output=True, stdin=subprocess.DEVNULL)
        if done.returncode not in _VERDICTS:
            cause = done.stderr.decode(errors="replace").partition("\n\nUsage")[0]
            raise ValueError(cause.removeprefix("rangemark: ").removeprefix("error: ").strip())
        return done.stdout.decode()

    def __repr__(self) -> str:
        return self._table.rstrip("\n")

    def to_dict(self) -> dict[str, Any]:
        """The command's JSON."""
        members: dict[str, Any] = json.loads(self._written("json"))
        return members

    def to_html(self) -> str:
        """The page, as one file that works offline."""
        return self._written("html")

    def _repr_html_(self) -> str | None:
        try:
            page = html.escape(self.to_html())
        except ValueError:
            # Some views have no page, and a notebook then shows the table.
            return None
        style = "width: 100%; height: 720px; border: 0"
        return (
            f'<iframe title="rangemark report" sandbox="allow-scripts" style="{style}"'
            f' srcdoc="{page}"></iframe>'
        )


class Report(_Answer):
    """What `report` gives."""

    def to_pandas(self) -> pandas.DataFrame:
        """The rows and columns of the report's CSV. It needs pandas."""
        import pandas

        rows = pandas.read_csv(
            io.StringIO(self._written("csv")),
            dtype=dict.fromkeys(_TEXTS, str),
            keep_default_na=False,
            na_values=[""],
        )
        # The CSV has a quote before text that a spreadsheet would run.
        return rows.replace(r"^'(?=[\t\r]|\s*[=+\-@])", "", regex=True)


class Diff(_Answer):
    """What `diff` gives."""

    _SUBCOMMAND = "diff"

    @property
    def verdict(self) -> str | None:
        """With `fail_above`, it is "pass", "fail" or "undecided"."""
        verdict: str | None = self.to_dict()["verdict"]
        return verdict

    def to_markdown(self) -> str:
        """The comparison for a pull request."""
        return self._written("markdown")


def diff(before: StrPath, after: StrPath, **options: Option) -> Diff:
    """Compares two runs, or two directories of runs, as `rangemark diff` does.

    Each option is one of that command's: `fail_above=10`, `flat=True`, `metric="p99"`.
    Sides that cannot be compared raise ValueError.
    """
    return Diff([before, after], options)


def report(*paths: StrPath, **options: Option) -> Report:
    """Reads recordings, directories or other tools' traces, as `rangemark report` does.

    Each option is one of that command's: `flat=True`, `skip=1`, `from_="2s"`, `within=["a", "b"]`.
    An input or option that it refuses raises ValueError.
    """
    return Report(paths, options)
