"""Models with discrete unknowns, as users write them, each with claims from a slow oracle."""

from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp, softmax

import closedform as cf


def pmf(values, log_weights):
    return stats.rv_discrete(values=(values, softmax(log_weights)))()


def mixed_moments(weights, means, variances):
    mean = weights @ means
    return cf.Moments(mean, np.sqrt(weights @ (variances + means**2) - mean**2))


def _segment(total, length):
    """The log evidence of Poisson counts under an Exponential(1) rate, up to a constant."""
    return gammaln(1 + total) - (1 + total) * np.log(1 + length)


def change_point(years=111, rates=(3.1, 0.9), data_seed=0):
    time = np.arange(years)
    counts = np.random.default_rng(data_seed).poisson(np.where(time < 0.36 * years, *rates))
    with pm.Model() as model:
        switch = pm.DiscreteUniform("switch", 0, years - 1)
        early, late = pm.Exponential("early", 1), pm.Exponential("late", 1)
        pm.Deterministic("year", 1851 + switch)
        rate = pm.math.switch(time < switch, early, late)
        pm.Poisson("y", rate, observed=pm.Data("counts", counts))
    before = np.r_[0, counts.cumsum()[:-1]]
    logs = _segment(before, time) + _segment(counts.sum() - before, years - time)
    early = mixed_moments(softmax(logs), (1 + before) / (1 + time), (1 + before) / (1 + time) ** 2)
    return model, {"switch": pmf(time, logs), "early": early}


def two_change_points(years=100):
    time = np.arange(years)
    counts = np.random.default_rng(1).poisson(np.select([time < 30, time < 65], [3, 1], 2.5))
    with pm.Model() as model:
        first = pm.DiscreteUniform("first", 0, years - 2)
        second = pm.DiscreteUniform("second", first + 1, years - 1)
        rates = pm.Exponential("rates", 1, shape=3)
        rate = pt.switch(time < first, rates[0], pt.switch(time < second, rates[1], rates[2]))
        pm.Poisson("y", rate, observed=counts)
    sums, (a, b) = np.r_[0, counts.cumsum()], np.triu_indices(years, 1)
    logs = np.full((years, years), -np.inf)
    logs[a, b] = _segment(sums[a], a) + _segment(sums[b] - sums[a], b - a) - np.log(years - 1 - a)
    logs[a, b] += _segment(sums[-1] - sums[b], years - b)
    return model, {"first": pmf(time, logsumexp(logs, 1)), "second": pmf(time, logsumexp(logs, 0))}


def mixture(size=100, means=(-1.0, 1.5), prior_sd=0.5):
    """The means are summed over on a grid."""
    rng, count = np.random.default_rng(2), len(means)
    y, weights = rng.normal(rng.choice(means, size)), softmax(np.arange(count) / 3)
    with pm.Model() as model:
        mu = pm.Normal("mu", np.array(means), prior_sd)
        z = pm.Categorical("z", weights, shape=size)
        pm.Normal("y", mu[z], 1, observed=y)
    grid = np.array(list(product(np.linspace(-2, 2, 41), repeat=count))) + means
    each = stats.norm.logpdf(y[:, None], grid[:, None]) + np.log(weights)
    priors = stats.norm.logpdf(grid, means, prior_sd).sum(axis=1)
    mass = softmax(logsumexp(each, axis=2).sum(axis=1) + priors)
    labels = np.tensordot(mass, softmax(each, axis=2), 1)
    claim = stats.bernoulli(labels[:, 1]) if count == 2 else cf.Moments(labels @ np.arange(count))
    return model, {"z": claim, "mu": mixed_moments(mass, grid, 0)}


def forward_backward(first, transition, likelihood):
    """The smoothed chances `[step, state]`, and the log evidence."""
    ahead, behind = [first * likelihood[0]], [np.ones(len(first))]
    for now, later in zip(likelihood[1:], likelihood[:0:-1], strict=True):
        ahead.append(ahead[-1] @ transition * now)
        behind.append(transition @ (later * behind[-1]))
    both = np.array(ahead) * behind[::-1]
    return both / both.sum(axis=1, keepdims=True), np.log(ahead[-1].sum())


def hidden_markov(steps=50, stay=0.95, loop=False, known=False):
    """The second state's level is `known`, or else summed over on a grid."""
    rng, first = np.random.default_rng(3), np.array([0.6, 0.4])
    transition = np.array([[stay, 1 - stay], [1.5 * (1 - stay), 1 - 1.5 * (1 - stay)]])
    y = rng.normal(1.2 * (np.arange(steps) // 17 % 2))
    with pm.Model() as model:
        level = 1.2 if known else pm.Normal("level", 1.2, 0.3)
        if loop:
            states = [pm.Categorical("z0", first)]
            for step in range(1, steps):
                states.append(pm.Categorical(f"z{step}", pt.as_tensor(transition)[states[-1]]))
            z = pm.Deterministic("z", pt.stack(states))
        else:
            z = pm.Categorical("z", [0.5, 0.5], shape=steps)
            moves = pt.log(transition)[z[:-1], z[1:]].sum()
            pm.Potential("chain", pt.log(first)[z[0]] + moves)
        pm.Normal("y", level * z, 1, observed=y)
    grid = np.array([1.2]) if known else np.linspace(-1, 3.4, 89)
    passes = [forward_backward(first, transition, stats.norm.pdf(y[:, None], [0, g])) for g in grid]
    mass = softmax([own[1] for own in passes] + stats.norm.logpdf(grid, 1.2, 0.3))
    return model, {"z": stats.bernoulli(mass @ [own[0][:, 1] for own in passes])}


def spike_and_slab(size=10, rows=60, slab=3.0, spike=None):
    """An indicator multiplies its coefficient, or with a `spike` picks its prior sd."""
    rng = np.random.default_rng(4)
    x = rng.normal(size=(rows, size)) + 0.5 * rng.normal(size=(rows, 1))
    y = rng.normal(x[:, :4] @ [1.5, 0.45, -0.35, 0.3])
    with pm.Model() as model:
        on = pm.Bernoulli("on", 0.4, shape=size)
        beta = pm.Normal("beta", 0, pt.switch(on, slab, spike) if spike else slab, shape=size)
        pm.Normal("y", x @ (beta if spike else beta * on), 1, observed=y)
    every = (np.arange(2**size)[:, None] >> np.arange(size)) & 1
    logs = every.sum(axis=1) * np.log(0.4 / 0.6)
    for part in np.array_split(np.arange(2**size), 2**size // 4096 + 1):
        sd = np.where(every[part], slab, spike or 0.0)
        inner, right = np.eye(size) + sd[:, None] * (x.T @ x) * sd[..., None], sd * (x.T @ y)
        fit = np.sum(right * np.linalg.solve(inner, right[..., None])[..., 0], axis=1)
        logs[part] += (fit - np.linalg.slogdet(inner)[1]) / 2
    return model, {"on": stats.bernoulli((softmax(logs) @ every).clip(0, 1))}


def population():
    """PyMC would start the size at 40, which is under the largest catch."""
    caught, sizes = np.array([38, 45, 41, 36, 44]), np.arange(45, 1500)
    with pm.Model() as model:
        size = pm.NegativeBinomial("size", mu=40, alpha=2)
        pm.Binomial("y", size, pm.Beta("chance", 2, 3), observed=caught)
    logs = stats.nbinom.logpmf(sizes, 2, 2 / 42)
    logs += (gammaln(sizes[:, None] + 1) - gammaln(sizes[:, None] - caught + 1)).sum(axis=1)
    logs += betaln(2 + caught.sum(), 3 + len(caught) * sizes - caught.sum())
    return model, {"size": pmf(sizes, logs)}


def imputed():
    counts = np.ma.masked_less([3, 1, -1, 4, 1, -1, 5, -1], 0)
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", 2, 0.5), observed=counts)
    return model, {
        "rate": stats.gamma(16, scale=1 / 5.5),
        "y_unobserved": stats.nbinom(16, 5.5 / 6.5),
    }
