"""Designs with many units, each with its exact posterior and a twin in which one ignores its data.

A design maps the number of units to `simulate`, a function that gives the posterior's parameters,
their family and those of the prior.
"""

import numpy as np
from scipy import stats

import closedform as cf


def normal(total, rows, noise_sd):
    precision = 1 + rows / noise_sd**2
    return total / noise_sd**2 / precision, precision**-0.5


def means(units, rows=1, noise_sd=0.3, arrange=np.ravel):
    """Each unit's rows, wherever `arrange` puts the cells of a units x rows table."""
    unit = arrange(np.repeat(np.arange(units), rows).reshape(units, rows))

    def simulate(rng):
        theta = rng.normal(size=units)
        return {"theta": theta}, {"y": rng.normal(theta[unit], noise_sd)}

    def fit(y):
        return normal(np.bincount(unit.ravel(), y.ravel()), rows, noise_sd)

    return simulate, fit, stats.norm, (0, 1)


def shuffled(table):
    return np.random.default_rng(0).permutation(table.ravel())


def labelled(units):
    def simulate(rng):
        theta, unit = rng.normal(size=units), rng.integers(units, size=rng.poisson(4 * units))
        return {"theta": theta}, {"unit": unit, "y": rng.normal(theta[unit], 1)}

    def fit(unit, y):
        return normal(np.bincount(unit, y, units), np.bincount(unit, minlength=units), 1)

    return simulate, fit, stats.norm, (0, 1)


def apart(units):
    def simulate(rng):
        theta = rng.normal(size=units)
        return {"theta": theta}, {f"y{i}": rng.normal(mu, 1, 3) for i, mu in enumerate(theta)}

    def fit(**data):
        return normal(np.sum(list(data.values()), axis=1), 3, 1)

    return simulate, fit, stats.norm, (0, 1)


def variances(units, rows=8, arrange=np.asarray, mean_sd=0):
    """With `mean_sd`, each unit has an unknown mean too, of that many of its own sds."""
    unit = arrange(np.repeat(np.arange(units), rows).reshape(units, rows))

    def simulate(rng):
        theta = 1 / rng.gamma(3, 1, units)
        noise = mean_sd * rng.normal(size=units)[unit] + rng.normal(size=unit.shape)
        return {"theta": theta}, {"y": theta[unit] ** 0.5 * noise}

    def fit(y):
        total, squares = (np.bincount(unit.ravel(), y.ravel() ** k) for k in (1, 2))
        return 3 + rows / 2, 0, 1 + (squares - total**2 * mean_sd**2 / (1 + rows * mean_sd**2)) / 2

    return simulate, fit, stats.invgamma, (3, 0, 1)


def counts(units):
    def simulate(rng):
        theta, exposure = rng.gamma(2, 1, units), rng.uniform(1, 5, units)
        return {"theta": theta}, {"exposure": exposure, "y": rng.poisson(theta * exposure)}

    return simulate, lambda exposure, y: (2 + y, 0, 1 / (1 + exposure)), stats.gamma, (2, 0, 1)


def slopes(units):
    def simulate(rng):
        theta, x = rng.normal(size=units), rng.normal(size=(5, units))
        return {"theta": theta}, {"x": x, "y": rng.normal(theta * x, 1)}

    return simulate, lambda x, y: normal((x * y).sum(0), (x * x).sum(0), 1), stats.norm, (0, 1)


def regression(units, fixed):
    design = np.random.default_rng(0).normal(size=(3 * units, units))

    def simulate(rng):
        theta, x = rng.normal(size=units), design if fixed else rng.normal(size=design.shape)
        return {"theta": theta}, {"y": rng.normal(x @ theta, 1)} | ({} if fixed else {"x": x})

    def fit(y, x=design):
        covariance = np.linalg.inv(np.eye(units) + x.T @ x)
        return covariance @ (x.T @ y), np.diag(covariance) ** 0.5

    return simulate, fit, stats.norm, (0, 1)


DESIGNS = {
    "one row a unit": means,
    "one noisy row": lambda units: means(units, noise_sd=1),
    "rows x units": lambda units: means(units, 5, 1, np.transpose),
    "50 noisy rows, shuffled": lambda units: means(units, 50, 4, shuffled),
    "random labels": labelled,
    "an array a unit": apart,
    "variances": variances,
    "variances, shuffled": lambda units: variances(units, arrange=shuffled),
    "variances about unknown means": lambda units: variances(units, 8, np.ravel, 10),
    "variances about unknown means, shuffled": lambda units: variances(units, 8, shuffled, 10),
    "counts with exposures": counts,
    "a slope a unit": slopes,
    "regression, fixed design": lambda units: regression(units, fixed=True),
    "regression, random design": lambda units: regression(units, fixed=False),
}


def experiment(design, units, ignored=None):
    """The unit at position `ignored`, if any, returns its prior."""
    simulate, fit, family, prior = DESIGNS[design](units)
    blind = np.arange(units) == ignored

    def posterior(**data):
        return family(*(np.where(blind, *pair) for pair in zip(prior, fit(**data), strict=True)))

    return cf.Experiment(design, posterior=posterior, simulate=simulate)
