"""Calibration of a model with a discrete parameter, whose ranks are nearly all ties."""

import numpy as np
import pymc as pm
import pytest

import closedform as cf

pytestmark = pytest.mark.xdist_group("discrete")
TIME = np.arange(8)


def change_point():
    with pm.Model() as model:
        switch, rate = pm.DiscreteUniform("switch", 1, 6), pm.Gamma("rate", 8, 1)
        pm.Poisson("y", pm.math.switch(switch > TIME, rate, 2), observed=np.ones(8, int))
    return model


def simulator(lag):
    def simulate(rng):
        switch, rate = rng.integers(1, 7), rng.gamma(8)
        counts = rng.poisson(np.where(switch + lag > TIME, rate, 2))
        return {"switch": switch, "rate": rate}, {"y": counts}

    return simulate


def test_a_right_model_passes(seed):
    result = cf.calibrate(change_point(), simulate=simulator(0), replicates=100, seed=seed)
    assert (result.verdict, result.failed) == ("agrees", 0)


def test_a_change_point_that_is_off_by_one_is_caught(seed):
    result = cf.calibrate(change_point(), simulate=simulator(1), replicates=100, seed=seed)
    assert result.verdict == "disagrees"
    assert "switch" in [check.quantity for check in result.checks if check.failed]
