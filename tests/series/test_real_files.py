"""Real exports, which are not part of the project and are skipped where they are absent."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from closedform.series import fit, fit_all, read

FILES = Path(__file__).parents[3] / "shared" / "data" / "files"
pytestmark = pytest.mark.skipif(not FILES.is_dir(), reason="the real exports are absent")


@pytest.mark.parametrize(
    ("file", "options", "n", "mean"),
    [
        ("yahoo_n225_null_rows.csv", {}, 1221, 0.000112892),
        ("yfinance_spy_three_headers.csv", {}, 2515, 0.000548058),
        ("investing_bitcoin.csv", {}, 3368, 0.00223718),
        ("investing_bitcoin.csv", dict(columns=["Change %"]), 3369, 0.0022394),
        ("german_dax_semicolon.csv", {}, 6696, 0.000357986),
        ("french_factors_monthly_annual.CSV", dict(kind="percent"), 1146, 0.00693325),
        ("edhec_hedge_fund_indices.csv", {}, 152, 0.00640855),
    ],
)
def test_right_readings(file, options, n, mean):
    first = fit_all(read(FILES / file, **options)).series[0]
    assert (first.n, first.sample_mean) == (n, pytest.approx(mean, rel=2e-5))


def test_a_negative_price_is_refused_by_its_date():
    with pytest.raises(ValueError, match="2020-04-20"):
        read(FILES / "fred_wti_dot_missing_negative_price.csv")


def test_smoothed_fund_returns_are_worth_far_fewer_rows():
    assert fit_all(read(FILES / "edhec_hedge_fund_indices.csv")).series[0].n_eff < 152 / 3


@pytest.mark.parametrize("options", [{}, dict(overlap=4)])
def test_roughly_overlapping_returns_get_about_the_published_error(options):
    yen = pd.read_csv(FILES / "hayashi_yen.csv")
    found = fit(1200 * np.log(yen["spot_30"] / yen["forward_30"]), **options)
    assert found.estimate.method == "long-run"
    assert found.naive.sd == pytest.approx(1.5195, rel=0.01)
    assert 3.5616 * 0.95 < found.sd < 3.5616 * 1.5
