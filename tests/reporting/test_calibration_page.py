import numpy as np
import pytest

from closedform.checks.calibration.outcome import Calibration
from closedform.checks.calibration.ranks import check_uniform
from closedform.reporting.calibration_page import calibration_page

EVEN = (np.arange(200) + 0.5) / 200


@pytest.mark.parametrize(
    ("places", "expected", "tone"),
    [
        (EVEN, "agrees", "good"),
        (EVEN, "disagrees", "bad"),
        (EVEN / 2, "disagrees", "good"),
        (EVEN / 2, "agrees", "bad"),
    ],
)
def test_the_tone_says_whether_the_verdict_is_the_expected_one(places, expected, tone):
    checks = (check_uniform("x", places, 1e-4),)
    outcome = Calibration(200, {}, checks, {"x": places}, 1, 1e-4, True, expected=expected)
    assert calibration_page(outcome).tone == tone
