"""Ranges from Python.

pip install .
rangemark run -- python3 examples/python/ranges.py
"""

import rangemark

script = rangemark.Domain("script", "SCRIPT_ROCTX")


@script.instrument
def sum_of_squares(count: int) -> int:
    with script.range("loop", flops=2 * count):
        return sum(number * number for number in range(count))


if __name__ == "__main__":
    with script.range("solve"):
        print([sum_of_squares(count) for count in (10, 1000, 100_000)])
