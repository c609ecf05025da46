"""Filters, smoothers and rolling windows, beside statsmodels and pandas."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import Row, race
from statsmodels.tsa.statespace.structural import UnobservedComponents

from closedform.exact import discount, kalman

NOISE_SD, DRIFT_SD, DISCOUNT, WINDOW = 1.0, 0.03, 0.97, 60


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for shape, target in (((1_000,), 2), ((1_000_000,), 2), ((2_500, 2_000), 2)):
        y = rng.normal(size=shape)
        yield from _against_pandas(y, target)
    for steps, target in ((1_000, 2), (1_000_000, 100)):
        yield from _against_statsmodels(rng.normal(size=steps), target)
    yield _favoured(rng.normal(size=2_500) + rng.normal(0, DRIFT_SD, 2_500).cumsum())


def _against_pandas(y: np.ndarray, target: float) -> Iterator[Row]:
    table = pd.Series(y) if y.ndim == 1 else pd.DataFrame(y)
    size, calls = " x ".join(f"{side:,}" for side in y.shape), max(100_000 // y.size, 1)
    for kind, data in (("array", y), ("pandas", table)):
        yield _row(
            f"discounted mean and sd, {size}, {kind}",
            "pandas ewm().mean()",
            lambda data=data: discount.filtered(data, discount=DISCOUNT, noise_sd=NOISE_SD).mean,
            lambda: table.ewm(alpha=1 - DISCOUNT).mean(),
            target,
            calls=calls,
        )
    yield _row(
        f"rolling mean and sd, {size}, array",
        "pandas rolling().mean()",
        lambda: discount.rolling(y, window=WINDOW, noise_sd=NOISE_SD).mean,
        lambda: table.rolling(WINDOW, min_periods=1).mean(),
        target,
        calls=calls,
    )


def _against_statsmodels(y: np.ndarray, target: float) -> Iterator[Row]:
    model = UnobservedComponents(y, "local level", use_exact_diffuse=True)
    model.update([NOISE_SD**2, DRIFT_SD**2])
    settings = dict(noise_sd=NOISE_SD, drift_sd=DRIFT_SD)

    def ours() -> list[np.ndarray]:
        return [kalman.filtered(y, **settings).mean, kalman.smoothed(y, **settings).mean]

    def results() -> list[np.ndarray]:
        done = model.smooth([NOISE_SD**2, DRIFT_SD**2], cov_type="none")
        return [done.filtered_state[0], done.smoothed_state[0]]

    yield _row(
        f"filter and smoother, {len(y):,}", "statsmodels smooth()", ours, results, target, repeats=2
    )
    yield _row(
        f"local level log likelihood, {len(y):,}",
        "statsmodels loglike()",
        lambda: kalman.log_likelihood(y, **settings) - np.log(2 * np.pi) / 2,
        lambda: model.loglike([NOISE_SD**2, DRIFT_SD**2]),
        2,
        repeats=2,
    )


def _favoured(y: np.ndarray) -> Row:
    model = UnobservedComponents(y, "local level", use_exact_diffuse=True)
    return _row(
        f"favoured discount, {len(y):,}",
        "statsmodels fit()",
        lambda: kalman.favoured(y).log_likelihood - np.log(2 * np.pi) / 2,
        lambda: model.fit(disp=False, cov_type="none").llf,
        2,
    )


def _row(work, peer_name, ours, peer, target, **laps) -> Row:
    np.testing.assert_allclose(ours(), peer(), rtol=1e-6, atol=1e-6)
    return Row(work, peer_name, *race(ours, peer, **laps), target)
