"""Conjugate updates beside conjugate-models, which checks no values, and beside bare NumPy.

conjugate-models takes sums, so its time for a batch includes taking them.
"""

import numpy as np
from conjugate import distributions as their
from conjugate import models as peer
from harness import Row, race

from closedform.exact import conjugate as cj

PEER = "conjugate-models"
SIZE = 100_000


def row(work, ours, theirs, names, *, calls, against=PEER, target=2.0):
    """`names` maps each of our parameters to the peer's."""
    mine, other = ours(), theirs()
    for name, their_name in names.items():
        expected = getattr(other, their_name) if against == PEER else other[their_name]
        np.testing.assert_allclose(getattr(mine, name), expected, rtol=1e-7)
    return Row(work, against, *race(ours, theirs, repeats=15, calls=calls), target=target)


def rows():
    rng = np.random.default_rng(1)
    y, counts = rng.normal(0.3, 2, SIZE), rng.poisson(3, SIZE)
    normal, their_normal, noise = cj.Normal(0, 1), their.Normal(0.0, 1.0), cj.KnownNoise(2)
    beta, their_beta, ten = cj.Beta(2, 3), their.Beta(2.0, 3.0), cj.Binomial(10)
    gamma, poisson = cj.Gamma(2, 3), cj.Poisson()
    both, unknown = cj.NormalInverseGamma(0, 1, 2, 3), cj.UnknownNoise()
    their_both = their.NormalInverseGamma(mu=0.0, nu=1.0, alpha=2.0, beta=3.0)
    location, scale = {"mean": "mu", "sd": "sigma"}, {"mean": "mu", "scale": "beta"}

    yield row(
        "one Beta-binomial update",
        lambda: beta.update(ten, 3),
        lambda: peer.binomial_beta(n=10, x=3, prior=their_beta),
        {"alpha": "alpha", "beta": "beta"},
        calls=2000,
    )
    yield row(
        "one Normal update",
        lambda: normal.update(noise, 0.3),
        lambda: peer.normal_known_variance(x_total=0.3, n=1, var=4.0, prior=their_normal),
        location,
        calls=2000,
    )
    yield row(
        "one Normal-Inverse-Gamma update",
        lambda: both.update(unknown, 0.3),
        lambda: peer.normal(x_total=0.3, x2_total=0.09, n=1, prior=their_both),
        scale,
        calls=2000,
    )
    yield row(
        "Normal update, 1e5 observations",
        lambda: normal.update(noise, y),
        lambda: (y.sum() / 4 / (1 + SIZE / 4), (1 + SIZE / 4) ** -0.5),
        {"mean": 0, "sd": 1},
        calls=50,
        against="bare NumPy",
        target=1 / 1.2,
    )
    yield row(
        "Gamma-Poisson update, 1e5 observations",
        lambda: gamma.update(poisson, counts),
        lambda: (2 + counts.sum(), 3 + SIZE),
        {"shape": 0, "rate": 1},
        calls=50,
        against="bare NumPy",
        target=1 / 1.2,
    )
    yield row(
        "Normal-Inverse-Gamma update, 1e5 observations",
        lambda: both.update(unknown, y),
        lambda: peer.normal(x_total=y.sum(), x2_total=(y**2).sum(), n=SIZE, prior=their_both),
        scale,
        calls=20,
    )

    many, their_many = cj.Normal(y, 1.5), their.Normal(y, np.full(SIZE, 1.5))
    latest = rng.normal(size=(1, SIZE))
    yield row(
        "1e5 Normal beliefs, one observation each",
        lambda: many.update(noise, latest),
        lambda: peer.normal_known_variance(x_total=latest[0], n=1, var=4.0, prior=their_many),
        location,
        calls=5,
    )

    design = rng.normal(size=(SIZE, 5))
    slopes = cj.MultivariateNormalInverseGamma(np.zeros(5), np.eye(5), 2, 3)
    their_slopes = their.NormalInverseGamma(
        mu=np.zeros(5), delta_inverse=np.eye(5), alpha=2, beta=3
    )
    yield row(
        "regression update, 1e5 rows of 5",
        lambda: slopes.update(cj.Regression(design), y),
        lambda: peer.linear_regression(X=design, y=y, prior=their_slopes),
        scale,
        calls=2,
    )
