"""Four reference posteriors of posteriordb (stan-dev/posteriordb), as claims about moments."""

import json
import re
from pathlib import Path

import numpy as np
import pymc as pm
import pytest

import closedform as cf
from closedform.models.garch import observe_garch

FOLDER = Path(__file__).parents[3] / "shared" / "data" / "posteriordb"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the posteriordb files are absent")


def load(posterior):
    """The data, and the reference's claims under names that count from 0."""
    data, means, summary = (
        json.loads((FOLDER / posterior / f"{name}.json").read_text())
        for name in ("data", "mean_value", "draws_summary")
    )
    claims = {
        re.sub(r"\[(\d+)]", lambda index: f"[{int(index[1]) - 1}]", name): cf.Moments(
            mean, summary["parameters"][name]["sd"], mean_se=error
        )
        for name, mean, error in zip(
            means["names"], means["mean_value"], means["mcse_mean"], strict=True
        )
    }
    return {name: np.array(value, dtype=float) for name, value in data.items()}, claims


def eight_schools(data):
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
    pm.Normal("y", theta, data["sigma"], observed=data["y"])


def kidiq(data):
    beta, sigma = pm.Flat("beta", shape=2), pm.HalfCauchy("sigma", 2.5)
    pm.Normal("y", beta[0] + beta[1] * data["mom_iq"], sigma, observed=data["kid_score"])


def autoregression(data):
    lags = np.lib.stride_tricks.sliding_window_view(data["y"][:-1], 5)[:, ::-1].copy()
    alpha, beta = pm.Normal("alpha", 0, 10), pm.Normal("beta", 0, 10, shape=5)
    mean = alpha + pm.math.dot(lags, beta)
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=data["y"][5:])


def garch(data, alpha1_b=2.0):
    alpha1 = pm.Beta("alpha1", 1, pm.Data("alpha1_b", alpha1_b))
    beta1 = pm.Deterministic("beta1", (1 - alpha1) * pm.Uniform("beta1_share"))
    observe_garch(data["y"], data["sigma1"], pm.Flat("mu"), pm.HalfFlat("alpha0"), alpha1, beta1)


@pytest.mark.parametrize(
    ("posterior", "build"),
    [
        ("eight_schools-eight_schools_noncentered", eight_schools),
        ("kidiq-kidscore_momiq", kidiq),
        ("arK-arK", autoregression),
        ("garch-garch11", garch),
    ],
)
def test_agrees_with_the_reference(posterior, build):
    data, claims = load(posterior)
    with pm.Model() as model:
        build(data)
    cf.assert_agrees(model, claims, seed=1)


def test_a_uniform_alpha1_is_not_uniform_on_the_triangle():
    data, claims = load("garch-garch11")
    with pm.Model() as model:
        garch(data, alpha1_b=1.0)
    result = cf.verify(model, claims, seed=1)
    assert result.verdict == "disagrees"
    [mean] = [c for c in result.checks if (c.quantity, c.statistic) == ("alpha1", "mean")]
    assert mean.failed
    assert mean.sampled == pytest.approx(0.617, abs=0.01)
