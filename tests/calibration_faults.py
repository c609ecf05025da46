"""A Normal model of unknown mean and sd, and four ways to get it wrong."""

from functools import partial

import numpy as np
import pymc as pm

import closedform as cf

ROWS = 8


def simulate(rng, prior_sd=1.0):
    mu, sd = rng.normal(0, prior_sd), rng.lognormal(0, 0.5)
    return {"mu": mu, "sd": sd}, {"y": rng.normal(mu, sd, ROWS)}


def normal_model():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), pm.LogNormal("sd", 0, 0.5), observed=np.zeros(ROWS))
    return model


def by_hand(times=1.0, normalised=1.0):
    with pm.Model() as model:
        mu, sd, y = pm.Normal("mu"), pm.LogNormal("sd", 0, 0.5), pm.Data("y", np.zeros(ROWS))
        terms = -0.5 * ((y - mu) / sd) ** 2 - pm.Data("normalised", normalised) * pm.math.log(sd)
        pm.Potential("likelihood", pm.Data("times", times) * terms.sum())
    return model


FAULTS = {
    name: cf.Experiment(name, model=model, simulate=simulator)
    for name, model, simulator in [
        ("normalising term dropped", partial(by_hand, normalised=0.0), simulate),
        ("data counted twice", partial(by_hand, times=2.0), simulate),
        ("data ignored", partial(by_hand, times=0.0), simulate),
        ("another prior", by_hand, partial(simulate, prior_sd=2.0)),
    ]
}
