"""`closedform fit` beside a script that reads the file with pandas and prints a t interval."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Row, race

PEER = """
import json, sys
import pandas as pd
from scipy import stats
x = pd.read_csv(sys.argv[1])["return"]
print(json.dumps(stats.t.interval(0.95, len(x) - 1, x.mean(), x.sem())))
"""
# The file's length, and the least ratio of the script's time to ours that we aim for.
SIZES = ((10_000, 1 / 1.5), (500_000, None), (5_000_000, None))


def run(*arguments: str | Path) -> tuple[str, float]:
    """What a fresh process prints, and its peak memory in MB."""
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return output, usage.ru_maxrss / 1024


def write(path: Path, size: int) -> None:
    """In pieces, since a child's peak memory starts from that of this process."""
    rng = np.random.default_rng(0)
    dates = pd.date_range("1990-01-01", periods=size, freq="D" if size <= 10_000 else "min")
    for start in range(0, size, 10_000):
        piece = pd.DataFrame({"date": dates[start : start + 10_000]})
        piece["return"] = rng.normal(4e-4, 0.01, len(piece)).round(6)
        piece.to_csv(path, mode="a", header=not start, index=False)


def compare(path: Path, size: int, target: float | None) -> Row:
    write(path, size)
    ours = Path(sys.executable).with_name("closedform"), "fit", path
    peer = sys.executable, "-c", PEER, path
    (document, memory), (interval, peer_memory) = run(*ours, "--json"), run(*peer)
    naive = json.loads(document)["series"][0]["naive"]["interval"]
    np.testing.assert_allclose(naive, json.loads(interval), rtol=1e-8)
    times = race(lambda: run(*ours), lambda: run(*peer), repeats=5 if target else 1)
    note = f"peak {memory:,.0f} MB against {peer_memory:,.0f} MB; the script parses no dates"
    return Row(f"`closedform fit`, {size:,} rows", "pandas and scipy.stats", *times, target, note)


def rows() -> Iterator[Row]:
    for size, target in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            yield compare(Path(folder) / "returns.csv", size, target)
