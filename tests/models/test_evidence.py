"""The density check's constant is the log evidence, found by PyMC with no closed form."""

import pytest

import closedform as cf
from closedform.exact import conjugate as cj
from closedform.models import conjugate_mixture, conjugate_rates, conjugate_variance


def poisson(counts, exposure, shape, rate, **_):
    return cj.Gamma(shape, rate).log_evidence(cj.Poisson(exposure), counts)


def unknown_noise(y, mean, count, shape, scale, **_):
    return cj.NormalInverseGamma(mean, count, shape, scale).log_evidence(cj.UnknownNoise(), y)


def weighted_mixture(y, noise_sd, shares, means, sds, weights, **_):
    prior = cj.Mixture(list(map(cj.Normal, means, sds)), shares)
    return prior.log_evidence(cj.KnownNoise(noise_sd), y, weights=weights)


@pytest.mark.parametrize(
    ("pair", "case", "evidence"),
    [
        (conjugate_rates.poisson, "per-second", poisson),
        (conjugate_variance.both, "large-offset", unknown_noise),
        (conjugate_mixture.mixture, "thousands-weighted", weighted_mixture),
    ],
    ids=["poisson", "unknown noise", "weighted mixture"],
)
def test_log_evidence_is_the_density_checks_constant(pair, case, evidence):
    values = pair.cases[case]
    result = cf.verify(pair.model(**values), pair.exact(**values), seed=1)
    assert result.density.constant == pytest.approx(evidence(**values), abs=1e-7)
