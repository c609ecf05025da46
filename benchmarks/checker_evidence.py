"""Whether the error of a sampled log evidence is honest, on models where it is known exactly.

uv run python benchmarks/checker_evidence.py nuts [RUNS]    # for each model, on fresh data
uv run python benchmarks/checker_evidence.py tail [RUNS]    # for each kind of synthetic chains
"""

import sys
from collections.abc import Callable, Iterable

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from checker_tail import autoregressive, sticky
from scipy import special, stats

import closedform as cf
from closedform.draws.trace import as_trace
from closedform.sampling.target import prepare
from closedform.verification.montecarlo.bridge import log_evidence
from closedform.verification.montecarlo.comparison import Estimate
from closedform.verification.montecarlo.limits import FALSE_ALARM, z_limit

type Case = Callable[[np.random.Generator], float]
"""Adds its variables to the model, and returns the log evidence."""

LEVELS = (1e-2, 1e-3, FALSE_ALARM)


def regression(size: int) -> Case:
    def case(rng: np.random.Generator) -> float:
        design = rng.normal(size=(2 * size + 3, size)) + 0.5
        y = design @ rng.normal(size=size) + rng.normal(size=len(design))
        pm.Normal("y", pm.Data("x", design) @ pm.Normal("b", shape=size), observed=pm.Data("d", y))
        return stats.multivariate_normal(cov=design @ design.T + np.eye(len(y))).logpdf(y)

    return case


def rates(size: int) -> Case:
    def case(rng: np.random.Generator) -> float:
        y = rng.poisson(rng.gamma(1.5, 1, size))
        pm.Poisson("y", pm.Gamma("rate", 1.5, 1, shape=size), observed=pm.Data("d", y))
        return stats.nbinom(1.5, 0.5).logpmf(y).sum()

    return case


def rare_event(rng: np.random.Generator) -> float:
    y = rng.integers(3)
    pm.Binomial("y", 50, pm.Beta("p", 0.5, 0.5), observed=pm.Data("d", y))
    return stats.betabinom(50, 0.5, 0.5).logpmf(y)


def mean_and_variance(rng: np.random.Generator) -> float:
    y, sd = rng.normal(size=3), pt.sqrt(pm.InverseGamma("variance", 1.5, 1))
    pm.Normal("y", pm.Normal("mean", 0, sd), sd, observed=pm.Data("d", y))
    return stats.multivariate_t(shape=(np.eye(3) + 1) / 1.5, df=3).logpdf(y)


def cauchy(rng: np.random.Generator) -> float:
    y = rng.normal(0, 3)
    pm.Cauchy("y", pm.Cauchy("centre", 0, 1), 2, observed=pm.Data("d", y))
    return stats.cauchy(0, 3).logpdf(y)


def student_prior(rng: np.random.Generator) -> float:
    pm.StudentT("x", nu=3, mu=pm.Data("d", rng.normal(size=10)), shape=10)
    pm.Potential("nothing", pt.zeros(()))  # an Evidence needs a term to name
    return 0.0


def simplex(rng: np.random.Generator) -> float:
    prior = np.linspace(0.7, 3, 8)
    y = rng.multinomial(20, rng.dirichlet(prior))
    pm.Multinomial("y", 20, pm.Dirichlet("p", prior), observed=pm.Data("d", y))
    return stats.dirichlet_multinomial.logpmf(y, prior, 20)


def far_from_zero(rng: np.random.Generator) -> float:
    y = 1e8 + rng.normal(size=4)
    pm.Normal("y", pm.Normal("mean", 1e8, 1), observed=pm.Data("d", y))
    return stats.multivariate_normal(cov=np.eye(4) + 1).logpdf(y - 1e8)


MODELS: dict[str, Case] = {
    "Normal mean at 1e8, 1": far_from_zero,
    "Poisson rate, 1": rates(1),
    "rare event, 1": rare_event,
    "Cauchy centre, 1": cauchy,
    "mean and variance, 2": mean_and_variance,
    "simplex, 7": simplex,
    "Student t(3), 10": student_prior,
    "regression, 10": regression(10),
    "regression, 100": regression(100),
    "Poisson rates, 100": rates(100),
}


def sampled(case: Case) -> tuple[Estimate | None, float]:
    """By a whole verification, with its stopping rule. Any verdict but "agrees" is printed."""
    rng = np.random.default_rng()
    with pm.Model() as model:
        exact = case(rng)
    key = tuple(term.name for term in (*model.observed_RVs, *model.potentials))
    result = cf.verify(model, {key: cf.Evidence(exact)}, sample="full")
    if result.verdict != "agrees":
        print(result, file=sys.stderr)
    found = (check for check in result.checks if check.kind == "log_evidence")
    return next((Estimate(check.sampled, check.mcse) for check in found), None), exact


def funnel(scores: np.ndarray) -> np.ndarray:
    return np.concatenate([scores[..., :1], np.exp(scores[..., :1]) * scores[..., 1:]], axis=-1)


def quantiles(distribution) -> Callable[[np.ndarray], np.ndarray]:
    return lambda scores: distribution.ppf(special.ndtr(scores))


def some_slow(rng: np.random.Generator) -> np.ndarray:
    """About one element in ten mixes slowly, and the others are antithetic."""
    return autoregressive(0.97 if rng.random() < 0.1 else -0.3)(rng)


def walled(size: int) -> None:
    pm.Potential("wall", pt.switch(pm.Normal("x", shape=size) > 0, np.log(2), -np.inf))


def funnelled(size: int) -> None:
    x = pm.Flat("x", shape=size)
    terms = pm.logp(pm.Normal.dist(), x[0]), pm.logp(pm.Normal.dist(0, x[0].exp()), x[1:]).sum()
    pm.Potential("density", sum(terms))


# A density that integrates to 1, its size, its draws from Normal scores, and their chains.
SYNTHETIC = {
    "Normal, 1, antithetic": (
        lambda n: pm.Normal("x", shape=n),
        1,
        lambda z: z,
        autoregressive(-0.5),
    ),
    "Normal, 30, AR(0.8)": (
        lambda n: pm.Normal("x", shape=n),
        30,
        lambda z: z,
        autoregressive(0.8),
    ),
    "exponential, 5, sticky": (
        lambda n: pm.Exponential("x", 1, shape=n),
        5,
        quantiles(stats.expon),
        sticky,
    ),
    "Cauchy, 2, AR(0.9)": (
        lambda n: pm.Cauchy("x", 0, 1, shape=n),
        2,
        quantiles(stats.cauchy),
        autoregressive(0.9),
    ),
    "walls, 3, AR(0.6)": (walled, 3, np.abs, autoregressive(0.6)),
    "funnel, 10, AR(0.6)": (funnelled, 10, funnel, autoregressive(0.6)),
    "funnel, 10, some AR(0.97)": (funnelled, 10, funnel, some_slow),
    "rare indicators, 3, sticky": (
        lambda n: pm.Bernoulli("x", 0.002, shape=n),
        3,
        lambda z: special.ndtr(z) < 0.002,
        sticky,
    ),
}


def synthetic(name: str, runs: int) -> Iterable[tuple[Estimate | None, float]]:
    (state, size, draws, chains), rng = SYNTHETIC[name], np.random.default_rng()
    with pm.Model() as model:
        state(size)
    target = prepare(model, ())
    for _ in range(runs):
        scores = np.stack([chains(rng) for _ in range(size)], axis=-1)
        yield log_evidence(target, as_trace({"x": draws(scores)}), rng), 0.0


def row(name: str, runs: Iterable[tuple[Estimate | None, float]]) -> str:
    every = list(runs)
    found = [(estimate, exact) for estimate, exact in every if estimate]
    z = np.array([(own.sampled - exact) / own.mcse for own, exact in found])
    limits = np.array(
        [[z_limit(rate, own.moments, own.ess) for rate in LEVELS] for own, _ in found]
    )
    cells = [name, f"{len(every):,}", str(len(every) - len(found))]
    if found:
        worst = np.argmax(np.abs(z))
        cells += [
            f"{np.median([own.mcse for own, _ in found]):.4f}",
            f"{z.mean():+.2f}",
            f"{z.std():.2f}",
            *(f"{np.mean(np.abs(z) < stats.norm.isf(tail)):.1%}" for tail in (0.025, 0.005)),
            f"{abs(z[worst]):.2f} ({limits[worst, -1]:.2f})",
            " / ".join(map(str, np.sum(np.abs(z)[:, None] > limits, axis=0))),
        ]
    return "| " + " | ".join(cells) + " |"


def main(kind: str = "nuts", runs: str = "") -> None:
    columns = ["model, dimensions", "runs", "None", "median MCSE", "mean z", "sd of z"]
    columns += ["95% cover", "99% cover", "largest z (limit)"]
    columns += ["alarms at " + " / ".join(f"{rate:g}" for rate in LEVELS)]
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    if kind == "nuts":
        for name, case in MODELS.items():
            count = int(runs or 60) // (6 if name.endswith("100") else 1)
            print(row(name, (sampled(case) for _ in range(count))), flush=True)
    else:
        for name in SYNTHETIC:
            print(row(name, synthetic(name, int(runs or 3000))), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
