from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from report_examples import AWKWARD, Read, normal_draws
from scipy import stats
from scipy.signal import lfilter

import closedform as cf
from closedform import studies
from closedform.storage.reports import report
from closedform.verification.checks import QUANTILE_LEVELS, DensityCheck
from closedform.verification.description.plots import ecdf_difference, plot_density
from closedform.verification.result import PairResult

pytestmark = pytest.mark.filterwarnings("error")
X = normal_draws(4, 2000)


@pytest.fixture
def page(tmp_path):
    return lambda result: Read(report(result, tmp_path / "page.html"))


def test_the_page_has_the_claim_the_evidence_and_the_provenance(page):
    result = cf.compare({"x": X}, {"x": stats.norm()}, seed=5)
    read = page(replace(result, description="It is <b>Normal</b>.", maths="\\mu = 0\n\\frac{"))
    assert "Agrees within" in read.text
    assert "It is <b>Normal</b>." in read.text
    assert "\\mu = 0" in read.plots
    assert "\\frac{" in read.text
    assert all(map(read.has_plot, ["exact distribution of", "within the band", "Every z", "Trace"]))
    assert "No exact check was made" in read.text
    assert all(part in read.text for part in ("Seed: 5.", "cf.compare(", "pymc "))


def test_healthy_draws_with_no_verdict_lead_with_their_doubt():
    result = cf.compare({"x": X[:, :200]}, {"x": stats.norm()})
    assert result.health.trusted
    assert result.verdict == "inconclusive"
    assert result.page().reasons == [result.doubts[0]]


def test_the_page_names_a_claim_on_one_element(page):
    read = page(cf.compare({"x": normal_draws(4, 2000, 3)}, {"x[-1]": stats.norm()}))
    assert "the closed form of x[-1]" in read.text
    assert "allowed no comparison" not in read.text


def test_the_worst_case_leads_a_pair(page):
    right, wrong = (cf.compare({"x": X}, {"x": stats.norm(shift)}) for shift in (0, 0.5))
    read = page(PairResult("p", (replace(right, name="p/a"), replace(wrong, name="p/b"))))
    assert read.text.startswith("p p Disagrees")
    assert "Not as expected in 1 of 2 cases" in read.text
    assert (read.row("a")[0], read.row("b")[0]) == ("agrees", "disagrees")


def test_a_known_failure_that_agrees_is_no_success(page):
    result = replace(cf.compare({"x": X}, {"x": stats.norm()}), expected="disagrees", trace=None)
    assert "A known failure, NOT caught" in page(result).text


@pytest.mark.parametrize("claim", [stats.norm(np.zeros(12)), cf.Moments(0, 1), cf.Moments(0)])
def test_a_path_gets_its_band(page, claim):
    read = page(cf.compare({"level": normal_draws(4, 500, 12)}, {"level": claim}))
    assert read.has_plot("of `level` over the sampled")


@pytest.mark.parametrize(
    ("draws", "claim"),
    [
        (stats.cauchy.ppf(stats.norm.cdf(X)), stats.cauchy()),
        (stats.gamma.ppf(stats.norm.cdf(X), 0.05), stats.gamma(0.05)),
        (stats.poisson.ppf(stats.norm.cdf(X), 2), stats.poisson(2)),
        (X > 2, stats.bernoulli(0.02)),
        (X > 3.3, stats.norm()),
        (X + 1e9, stats.expon()),
        (np.where(X > 3, np.nan, X), stats.norm()),
        (np.ones((4, 100)), stats.norm()),
        (X[:1, :6], stats.norm()),
    ],
)
def test_awkward_laws_and_draws_still_get_their_page(page, draws, claim):
    result = cf.compare({AWKWARD[1]: draws}, {AWKWARD[1]: claim})
    assert result.verdict in page(result).text.lower()[:60]


def test_the_last_element_is_drawn_under_the_name_that_claimed_it(page):
    result = cf.compare({"x": normal_draws(4, 500, 3)}, {"x[-1]": stats.norm()})
    assert page(result).has_plot("exact distribution of `x[-1]`")


def test_an_infinite_residual_is_drawn(page):
    points = np.linspace(-1, 1, 20)[:, None]
    residual = np.where(points[:, 0] < 0, -np.inf, 0)
    density = DensityCheck(("x",), points, residual, np.full(20, 1e-9), 0.0)
    result = cf.compare({"x": X}, {"x": stats.norm()})
    assert page(replace(result, density=density, verdict="disagrees")).has_plot("are infinite")


def test_the_curve_is_the_exact_density():
    distribution, axes = stats.gamma(3, scale=1e-4), Figure().subplots()
    plot_density("x", distribution.ppf(stats.norm.cdf(X)), distribution.ppf(QUANTILE_LEVELS), axes)
    x, y = axes.lines[0].get_data()
    np.testing.assert_allclose(y[1:-1], distribution.pdf(x[1:-1]), rtol=5e-3)


def leaves_band(draws, distribution):
    difference, low, high = ecdf_difference(draws, distribution.ppf(QUANTILE_LEVELS))
    return bool(np.any((difference < low) | (difference > high)))


def test_the_band_holds_correlated_draws_and_not_shifted_ones():
    chains = lfilter([0.6], [1, -0.8], normal_draws(100, 4, 2050))[..., 50:]
    assert sum(leaves_band(draws, stats.norm()) for draws in chains) <= 4
    assert all(leaves_band(draws, stats.norm(0.3)) for draws in chains[:10])
    assert not leaves_band(stats.poisson.ppf(stats.norm.cdf(X), 2), stats.poisson(2))


def test_a_study_gets_its_own_page(page):
    read = page(studies.run("base-rate", seed=3, runs=2000))
    assert "closedform study base-rate --seed 3" in read.text
    assert read.plots
