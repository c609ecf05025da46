"""Run every speed benchmark, or those named, and print a Markdown table.

uv run --group benchmarks python benchmarks/run.py [NAME ...]
"""

import sys
from importlib import import_module
from pathlib import Path


def main() -> None:
    found = sorted(Path(__file__).parent.glob("speed_*.py"))
    names = sys.argv[1:] or [path.stem.removeprefix("speed_") for path in found]
    print("| work | peer | ours | theirs | ratio | target | note |\n" + "|---" * 7 + "|")
    for name in names:
        for row in import_module(f"speed_{name}").rows():
            print(row, flush=True)


if __name__ == "__main__":
    main()
