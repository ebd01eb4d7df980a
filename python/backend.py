"""maturin's build backend, with the command, its libraries and the headers as the wheel's data.

maturin builds one crate. The rest goes where `make install` puts it, with Python's prefix for PREFIX.
"""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import maturin  # type: ignore[import-untyped]

DATA = Path("python/rangemark.data").absolute()


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    if shutil.which("cargo") is None or shutil.which("make") is None:
        raise SystemExit("building rangemark needs Rust 1.88 or later, make and a C compiler")
    shutil.rmtree(DATA, ignore_errors=True)
    prefix = DATA / "data"
    try:
        subprocess.run(["make", "install", f"PREFIX={prefix}", "DESTDIR="], check=True)
        (prefix / "bin").rename(DATA / "scripts")
        # A wheel has no links, and `-lrangemark` needs this one.
        (prefix / "lib/librangemark.so").unlink()
        (prefix / "lib/pkgconfig/rangemark.pc").unlink()
        os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))
    finally:
        shutil.rmtree(DATA, ignore_errors=True)
