"""False alarms of the Monte Carlo check far in the tail, on synthetic chains of a right claim.

uv run python benchmarks/checker_tail.py [RUNS]
"""

import sys
from collections.abc import Callable

import numpy as np
from scipy import signal

from closedform.checks.limits import z_limit
from closedform.checks.montecarlo import SCORE_STATISTICS, mean_and_error, score_series

LEVELS = (1e-2, 1e-3, 1e-4)
SHAPE = (4, 1000)  # far fewer draws than `verify` takes, so z is less Normal than it is there

type Chains = Callable[[np.random.Generator], np.ndarray]


def autoregressive(rho: float) -> Chains:
    def chains(rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal(SHAPE)
        noise[:, 1:] *= np.sqrt(1 - rho**2)
        return signal.lfilter([1], [1, -rho], noise)

    return chains


def sticky(rng: np.random.Generator) -> np.ndarray:
    """Each draw repeats the last one half of the time, as when proposals are rejected."""
    moved = np.where(rng.random(SHAPE) < 0.5, np.arange(SHAPE[1]), 0)
    return np.take_along_axis(rng.standard_normal(SHAPE), np.maximum.accumulate(moved, 1), 1)


def alarms(scores: np.ndarray) -> np.ndarray:
    raised = np.zeros(len(LEVELS), dtype=bool)
    for statistic, series in zip(SCORE_STATISTICS, score_series(scores), strict=True):
        mean, mcse, size = mean_and_error(series)
        if (z := abs(mean - statistic.exact) / mcse) > 3:  # under every limit here
            shares = np.divide(LEVELS, len(SCORE_STATISTICS))
            raised |= [z > z_limit(share, statistic.form, size) for share in shares]
    return raised


def main(runs: int) -> None:
    rng = np.random.default_rng()
    kinds = {
        "antithetic, AR(-0.5)": autoregressive(-0.5),
        "independent": autoregressive(0.0),
        "correlated, AR(0.6)": autoregressive(0.6),
        "sticky": sticky,
    }
    print("| chains | runs | " + " | ".join(f"alarms at {level:g}" for level in LEVELS) + " |")
    print("|---" * (2 + len(LEVELS)) + "|")
    for name, chains in kinds.items():
        counts = sum(alarms(chains(rng)).astype(int) for _ in range(runs))
        cells = [f"{n} (budget {runs * level:g})" for n, level in zip(counts, LEVELS, strict=True)]
        print(f"| {name} | {runs:,} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 25_000)
