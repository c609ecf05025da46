"""P(best) beside the Monte Carlo estimate that most people use, which is good to about 5e-3."""

from collections.abc import Iterator

import numpy as np
from harness import Row, race

from closedform.exact import decisions

DRAWS = 10_000


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for count in (3, 10, 100):
        means = rng.normal(0, 0.5, count)
        yield _prob_best(means, rng.uniform(0.5, 2, count), "similar widths", rng)
        yield _prob_best(means, np.geomspace(1e-6, 1, count), "widths 1e-6 to 1", rng)


def _prob_best(means: np.ndarray, sds: np.ndarray, kind: str, rng: np.random.Generator) -> Row:
    def ours() -> np.ndarray:
        return decisions.prob_best(means, sds)

    def peer() -> np.ndarray:
        draws = means + sds * rng.standard_normal((DRAWS, len(means)))
        return np.bincount(draws.argmax(axis=1), minlength=len(means)) / DRAWS

    np.testing.assert_allclose(ours(), peer(), atol=0.025)
    work = f"P(best), {len(means)} beliefs, {kind}"
    return Row(work, f"{DRAWS:,} Monte Carlo draws", *race(ours, peer, calls=10), 3)
