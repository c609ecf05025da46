"""The posterior from overlapping windows, and the long-run variance."""

from collections.abc import Iterator

import numpy as np
from harness import Row, race
from scipy import linalg
from statsmodels.stats.sandwich_covariance import S_hac_simple

from closedform.exact import overlap


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for days, window, target in ((1_000, 20, 2), (1_000_000, 5, 20), (1_000_000, 20, 20)):
        means = np.convolve(rng.normal(size=days), np.ones(window) / window, "valid")
        yield _posterior(means, window, target)
    for days in (1_000, 1_000_000):
        yield _long_run(rng.normal(size=days), lags=20)


def _posterior(means: np.ndarray, window: int, target: float) -> Row:
    def ours() -> tuple[float, float]:
        belief = overlap.posterior(means, window=window, noise_sd=1.0)
        return belief.mean, belief.sd

    def peer() -> tuple[float, float]:
        bands = np.tile((window - np.arange(window)) / window**2, (len(means), 1)).T
        weights = linalg.solveh_banded(bands, np.ones(len(means)), lower=True, overwrite_ab=True)
        return weights @ means / weights.sum(), weights.sum() ** -0.5

    np.testing.assert_allclose(ours(), peer(), rtol=0, atol=1e-4 * ours()[1])
    work = f"overlap posterior, {len(means) + window - 1:,} days, window {window}"
    return Row(work, "SciPy banded Cholesky", *race(ours, peer, calls=_calls(means)), target)


def _long_run(y: np.ndarray, lags: int) -> Row:
    def ours() -> float:
        return overlap.long_run_variance(y, lags=lags)

    def peer() -> float:
        return S_hac_simple(y - y.mean(), nlags=lags).item() / len(y)

    np.testing.assert_allclose(ours(), peer(), rtol=1e-9)
    work = f"Newey-West variance, {len(y):,} days, {lags} lags"
    return Row(work, "statsmodels S_hac_simple", *race(ours, peer, calls=_calls(y)), 2)


def _calls(data: np.ndarray) -> int:
    return max(100_000 // data.size, 1)
