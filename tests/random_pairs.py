"""Right formulas, written as textbooks give them, with random cases in any units.

Units run from 1e-9 to 1e9, offsets to a million sd, and condition numbers to 1e8.
"""

import numpy as np
import pymc as pm
from scipy import linalg, stats
from scipy.special import betaln, gammaln, logsumexp, softmax

import closedform as cf
from closedform.exact import conjugate

STEPS, COLUMNS, DAYS, HIDDEN = 25, 4, 15, 7
PAIRS = {}


def pair(name, exact, model, generate):
    PAIRS[name] = cf.Pair(name, exact=exact, model=model, generate=generate)


def data(**values):
    return [pm.Data(name + "_", value) for name, value in values.items()]


def spread(rng, low, high):
    return 10 ** rng.uniform(low, high)


def normal_case(rng):
    unit = spread(rng, -9, 9)
    centre = unit * rng.choice([0, 1, -1]) * spread(rng, 0, 6)
    y = centre + unit * rng.normal(size=int(spread(rng, 0, 3)))
    return dict(y=y, sd=unit, centre=centre + unit * rng.normal(), width=unit * spread(rng, -2, 4))


def normal_model(**case):
    with pm.Model() as model:
        y, sd, centre, width = data(**case)
        pm.Normal("y", pm.Normal("mu", centre, width), sd, observed=y)
    return model


def normal_exact(y, sd, centre, width):
    precision = 1 / width**2 + len(y) / sd**2
    mean = (centre / width**2 + y.sum() / sd**2) / precision
    squares = np.sum((y - mean) ** 2) / sd**2 + (mean - centre) ** 2 / width**2
    evidence = -(len(y) * np.log(2 * np.pi * sd**2) + np.log(precision * width**2) + squares) / 2
    return {
        "mu": stats.norm(mean, precision**-0.5),
        "y": cf.Evidence(evidence),
        "y[0]": cf.Predictive(stats.norm(mean, np.sqrt(sd**2 + 1 / precision))),
    }


pair("normal mean", normal_exact, normal_model, normal_case)


def waits_case(rng):
    unit = spread(rng, -9, 9)
    y = rng.exponential(unit, int(spread(rng, 0, 3)))
    return dict(y=y, a=spread(rng, -2, 3), b=unit * spread(rng, -2, 3))


def waits_model(**case):
    with pm.Model() as model:
        y, a, b = data(**case)
        pm.Exponential("y", pm.Gamma("rate", a, b), observed=y)
    return model


def waits_exact(y, a, b):
    shape, rate = a + len(y), b + y.sum()
    evidence = gammaln(shape) - gammaln(a) + a * np.log(b) - shape * np.log(rate)
    return {"rate": stats.gamma(shape, scale=1 / rate), "y": cf.Evidence(evidence)}


pair("gamma rate", waits_exact, waits_model, waits_case)


def trials_case(rng):
    n = int(spread(rng, 0, 7))
    k = rng.binomial(n, rng.beta(0.3, 0.3))
    return dict(n=n, k=k, a=spread(rng, -1, 3), b=spread(rng, -1, 3))


def trials_model(**case):
    with pm.Model() as model:
        n, k, a, b = data(**case)
        pm.Binomial("y", n, pm.Beta("p", a, b), observed=k)
    return model


def trials_exact(n, k, a, b):
    evidence = betaln(a + k, b + n - k) - betaln(a, b) - betaln(k + 1, n - k + 1) - np.log(n + 1)
    return {"p": stats.beta(a + k, b + n - k), "y": cf.Evidence(evidence)}


pair("beta proportion", trials_exact, trials_model, trials_case)


def shares_model(**case):
    with pm.Model() as model:
        counts, alpha = data(**case)
        pm.Multinomial("y", counts.sum(), pm.Dirichlet("p", alpha, shape=4), observed=counts)
    return model


pair(
    "dirichlet",
    lambda counts, alpha: {"p": stats.dirichlet(alpha + counts)},
    shares_model,
    lambda rng: dict(
        counts=rng.multinomial(int(spread(rng, 0, 5)), rng.dirichlet(np.ones(4))),
        alpha=10 ** rng.uniform(-0.5, 2, 4),
    ),
)


def both_model(**case):
    with pm.Model() as model:
        y, sd, centre, width = data(**case)
        var = pm.InverseGamma("var", 2.5, sd**2)
        mu = pm.Normal("mu", centre, var**0.5 * width / sd)
        pm.Normal("y", mu, var**0.5, observed=y)
    return model


def both_exact(y, sd, centre, width):
    prior = conjugate.NormalInverseGamma(centre, (sd / width) ** 2, 2.5, sd**2)
    return {("mu", "var"): prior.update(conjugate.UnknownNoise(), y)}


pair("mean and variance", both_exact, both_model, normal_case)


def regression_case(rng):
    """The posterior's correlations have a condition number of up to 1e8, in mixed units."""
    rows, unit = rng.integers(COLUMNS, 60), spread(rng, -9, 9)
    left, _, right = np.linalg.svd(rng.normal(size=(rows, COLUMNS)), full_matrices=False)
    scales = 10 ** rng.uniform(-3, 3, COLUMNS)
    design = left * np.geomspace(1, spread(rng, -4, 0), COLUMNS) @ right * scales
    width = unit / scales * spread(rng, 0, 5)
    y = design @ (rng.normal(size=COLUMNS) * np.minimum(width, 1e3 * unit / scales))
    return dict(y=y + unit * rng.normal(size=rows), design=design, sd=unit, width=width)


def regression_model(**case):
    with pm.Model() as model:
        y, design, sd, width = data(**case)
        pm.Normal("y", design @ pm.Normal("beta", 0, width, shape=COLUMNS), sd, observed=y)
    return model


def ridge(y, design, sd, width):
    precision = design.T @ design / sd**2 + np.diag(width**-2.0)
    factor = linalg.cho_factor(precision)
    mean = linalg.cho_solve(factor, design.T @ y / sd**2)
    squares = np.sum((y - design @ mean) ** 2) / sd**2 + np.sum((mean / width) ** 2)
    volume = np.log(np.diag(factor[0]) * width).sum()
    evidence = -(len(y) * np.log(2 * np.pi * sd**2) + squares) / 2 - volume
    return mean, linalg.cho_solve(factor, np.eye(len(mean))), evidence


def joint_normal(mean, cov):
    return stats.multivariate_normal(mean, stats.Covariance.from_cholesky(np.linalg.cholesky(cov)))


def regression_joint(**case):
    mean, cov, evidence = ridge(**case)
    return {"beta": joint_normal(mean, cov), "y": cf.Evidence(evidence)}


def regression_parts(**case):
    mean, cov, _ = ridge(**case)
    return {
        "beta": cf.Moments(mean, cov=cov),
        "beta[:2]": joint_normal(mean[:2], cov[:2, :2]),
        "beta[1:]": stats.norm(mean[1:], np.sqrt(np.diag(cov))[1:]),
    }


pair("regression, joint", regression_joint, regression_model, regression_case)
pair("regression, in parts", regression_parts, regression_model, regression_case)


def level_case(rng):
    unit = spread(rng, -9, 9)
    drift, centre = unit * spread(rng, -3, 2), unit * rng.choice([0, 1]) * spread(rng, 0, 6)
    y = centre + drift * rng.normal(size=STEPS).cumsum() + unit * rng.normal(size=STEPS)
    return dict(y=y, sd=unit, drift=drift, centre=centre, width=unit * spread(rng, -2, 4))


def level_model(centred):
    def model(**case):
        with pm.Model() as model:
            y, sd, drift, centre, width = data(**case)
            if centred:
                first = pm.Normal.dist(centre, width)
                level = pm.GaussianRandomWalk("level", sigma=drift, init_dist=first, shape=STEPS)
            else:
                steps = pm.math.concatenate([[0.0], drift * pm.Normal("steps", shape=STEPS - 1)])
                level = pm.Deterministic(
                    "level", pm.Normal("first", centre, width) + steps.cumsum()
                )
            pm.Normal("y", level, sd, observed=y)
        return model

    return model


def level_exact(y, sd, drift, centre, width):
    means, variances, evidence = [], [], 0.0
    mean, variance = centre, width**2
    for value in y:
        total = variance + sd**2
        evidence -= (np.log(2 * np.pi * total) + (value - mean) ** 2 / total) / 2
        means.append(mean := mean + variance / total * (value - mean))
        variances.append(variance := (1 - variance / total) * variance)
        variance += drift**2
    for t in reversed(range(len(y) - 1)):
        ahead = variances[t] + drift**2
        means[t] += variances[t] / ahead * (means[t + 1] - means[t])
        variances[t] += (variances[t] / ahead) ** 2 * (variances[t + 1] - ahead)
    return {"level": stats.norm(means, np.sqrt(variances)), "y": cf.Evidence(evidence)}


pair("smoother, centred", level_exact, level_model(centred=True), level_case)
pair("smoother, non-centred", level_exact, level_model(centred=False), level_case)


def process_case(rng):
    unit, x = spread(rng, -9, 9), rng.uniform(size=12)
    shape = np.exp(-(np.subtract.outer(x, x) ** 2) / spread(rng, -3, 0))
    kernel = unit**2 * (shape + spread(rng, -7, -1) * np.eye(12))
    sd = unit * spread(rng, -3, 1)
    y = (np.linalg.cholesky(kernel) @ rng.normal(size=12))[:8] + sd * rng.normal(size=8)
    return dict(y=y, kernel=kernel, sd=sd)


def process_model(**case):
    with pm.Model() as model:
        y, kernel, sd = data(**case)
        pm.Normal("y", pm.MvNormal("f", np.zeros(12), kernel, shape=12)[:8], sd, observed=y)
    return model


def process_exact(y, kernel, sd):
    gain = np.linalg.solve(kernel[:8, :8] + sd**2 * np.eye(8), kernel[:8]).T
    cov = kernel - gain @ kernel[:8]
    return {"f": cf.Moments(gain @ y, cov=(cov + cov.T) / 2)}


pair("gaussian process", process_exact, process_model, process_case)


def change_case(rng):
    unit = spread(rng, -9, 9)
    jump = unit * spread(rng, -1, 1.5)
    y = jump * (np.arange(DAYS) >= rng.integers(DAYS)) + unit * rng.normal(size=DAYS)
    return dict(y=y, sd=unit, jump=jump)


def change_model(**case):
    with pm.Model() as model:
        y, sd, jump = data(**case)
        day = pm.DiscreteUniform("day", 0, DAYS - 1)
        level = pm.Deterministic("level", jump * (day <= np.arange(DAYS)))
        pm.Normal("y", level, sd, observed=y)
    return model


def change_exact(y, sd, jump):
    after = np.arange(DAYS)[:, None] <= np.arange(DAYS)
    heights = stats.norm.logpdf(y, jump * after, sd).sum(axis=1) - np.log(DAYS)
    return {
        "day": stats.rv_discrete(values=(np.arange(DAYS), softmax(heights))),
        "level": cf.Moments(jump * softmax(heights) @ after),
        "y": cf.Evidence(logsumexp(heights)),
    }


pair("change point", change_exact, change_model, change_case)


def hidden_case(rng):
    case = change_case(rng)
    return case | dict(y=case["y"][-HIDDEN:], moves=rng.dirichlet([0.5, 0.5], 2).clip(1e-9))


def hidden_model(**case):
    with pm.Model() as model:
        y, sd, jump, moves = data(**case)
        z = pm.Bernoulli("z", 0.5, shape=HIDDEN)
        pm.Potential("moves", pm.math.log(2 * moves[z[:-1], z[1:]]).sum())
        pm.Normal("y", jump * z, sd, observed=y)
    return model


def hidden_exact(y, sd, jump, moves):
    emitted, moves = stats.norm.logpdf(y[:, None], [0, jump], sd), np.log(moves)
    forward, backward = [emitted[0] + np.log(0.5)], [np.zeros(2)]
    for t in range(1, HIDDEN):
        forward.append(emitted[t] + logsumexp(forward[-1][:, None] + moves, axis=0))
        backward.insert(0, logsumexp(moves + emitted[-t] + backward[0], axis=1))
    chances = softmax(np.add(forward, backward), axis=1)[:, 1]
    return {"z": stats.bernoulli(chances), ("y", "moves"): cf.Evidence(logsumexp(forward[-1]))}


pair("hidden markov", hidden_exact, hidden_model, hidden_case)


def gibbs_model(**case):
    with pm.Model() as model:
        y, design, sd, width = data(**case)
        var = pm.InverseGamma("var", 0.001, 0.001 * sd**2)
        pm.Normal("y", design @ pm.Normal("beta", 0, width, shape=COLUMNS), var**0.5, observed=y)
    return model


def gibbs_exact(y, design, sd, width):
    def variance(beta):
        squares = np.sum((y - design @ beta) ** 2)
        return stats.invgamma(0.001 + len(y) / 2, scale=0.001 * sd**2 + squares / 2)

    return {
        "beta": cf.Conditional(lambda var: joint_normal(*ridge(y, design, var**0.5, width)[:2])),
        "var": cf.Conditional(variance),
    }


pair("gibbs, regression", gibbs_exact, gibbs_model, regression_case)


def mixture_case(rng):
    unit = spread(rng, -9, 9)
    y = unit * (rng.normal(size=10) + spread(rng, -1, 1) * rng.integers(2, size=10))
    return dict(y=y, sd=unit, width=unit * spread(rng, 0, 3))


def mixture_model(**case):
    with pm.Model() as model:
        y, sd, width = data(**case)
        z = pm.Bernoulli("z", pm.Beta("w", 0.5, 2), shape=10)
        pm.Normal("y", pm.Normal("mu", 0, width, shape=2)[z], sd, observed=y)
    return model


def mixture_exact(y, sd, width):
    def labels(w, mu):  # with no logs, so that it underflows far from the data
        weights = np.array([1 - w, w]) * stats.norm.pdf(y[:, None], mu, sd)
        return stats.bernoulli(weights[:, 1] / weights.sum(axis=1))

    def means(z):
        precision = np.bincount(z, minlength=2) / sd**2 + 1 / width**2
        return stats.norm(np.bincount(z, y, 2) / sd**2 / precision, precision**-0.5)

    weight = cf.Conditional(lambda z: stats.beta(0.5 + z.sum(), 12 - z.sum()))
    return {"z": cf.Conditional(labels), "mu": cf.Conditional(means), "w": weight}


pair("gibbs, mixture", mixture_exact, mixture_model, mixture_case)
