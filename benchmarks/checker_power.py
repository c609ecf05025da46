"""Detection against the size of the error, for each check and for the rules in use today.

    uv run python benchmarks/checker_power.py [SEEDS]

Each seed is one NUTS run of a regression with a bivariate Normal posterior, in units of daily
returns, and a second one three times as long. Every wrong claim is judged on those same draws: the
Monte Carlo check rejects it if both stages raise an alarm.
"""

import secrets
import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pymc as pm
from scipy import stats
from twins import alarms, rules_of_thumb

import closedform as cf

X = np.linspace(-1, 3, 50)
Y = 4e-4 + 1e-3 * X + np.random.default_rng(0).normal(0, 0.01, X.size)
DESIGN = np.column_stack([np.ones_like(X), X])
COV = np.linalg.inv(DESIGN.T @ DESIGN) * 0.01**2
MEAN = np.linalg.lstsq(DESIGN, Y)[0]
SD = np.sqrt(np.diag(COV))
JUDGES = ("Monte Carlo", "density", "2 MCSE", "0.25 sd", "rtol, atol")


def claims() -> Iterator[tuple[str, object, float, float]]:
    """Each error's name, its claim, and the mean and sd that it gives the first element."""
    yield "none", stats.multivariate_normal(MEAN, COV), MEAN[0], SD[0]
    for shift in (1e-7, 1e-6, 1e-4, 0.02, 0.03, 0.04, 0.05, 0.1, 0.3):
        mean = MEAN + np.array([shift * SD[0], 0])
        yield f"mean, {shift:g} sd", stats.multivariate_normal(mean, COV), mean[0], SD[0]
    for error in (1e-6, 0.02, 0.03, 0.04, 0.05, 0.1):
        cov = COV * np.outer([1 + error, 1], [1 + error, 1])
        yield (
            f"sd, {100 * error:g}%",
            stats.multivariate_normal(MEAN, cov),
            MEAN[0],
            cov[0, 0] ** 0.5,
        )
    for df in (1e4, 30, 15, 10, 7, 5):
        distribution = stats.multivariate_t(MEAN, COV * (df - 2) / df, df=df)
        yield f"tails, t({df:g}) of equal sd", distribution, MEAN[0], SD[0]
    for change in (1e-5, 0.01, 0.02, 0.04, 0.06, 0.1):
        cov = COV + change * SD.prod() * (1 - np.eye(2))
        yield f"correlation, {change:g}", stats.multivariate_normal(MEAN, cov), MEAN[0], SD[0]


def main(seeds: int) -> None:
    with pm.Model() as model:
        theta = pm.Flat("theta", shape=2)
        pm.Normal("y", theta[0] + theta[1] * X, 0.01, observed=Y)
    rejected, stated = defaultdict(list), []
    for _ in range(seeds):
        seed = secrets.randbelow(2**31)
        right = cf.verify(
            model, {"theta": stats.multivariate_normal(MEAN, COV)}, seed=seed, sample="full"
        )
        exact = {"theta": stats.multivariate_normal(MEAN, COV)}
        second = cf.verify(
            model, exact, seed=seed + 1, sample="full", draws=3 * right.health.length
        )
        rng = np.random.default_rng(seed)
        stated.append((right.resolution, right.sd_resolution))
        for name, distribution, mean, sd in claims():
            few = {"theta": right.draws["posterior"]["theta"].values[:, :1000]}
            result = cf.compare(few, {"theta": distribution}, model=model, seed=seed)
            found = rules_of_thumb(right.trace.values[0], mean, sd) | {
                "Monte Carlo": all(
                    alarms(stage, {"theta": distribution}, rng) for stage in (right, second)
                ),
                "density": not result.density.holds,
            }
            rejected[name].append([found[judge] for judge in JUDGES])
    print(
        "ClaimedMoments resolution, on average: {:.3f} sd and {:.1%}\n".format(
            *np.mean(stated, axis=0)
        )
    )
    print("| error | " + " | ".join(JUDGES) + " |\n" + "|---" * (1 + len(JUDGES)) + "|")
    for name, rows in rejected.items():
        print(f"| {name} | " + " | ".join(f"{rate:.0%}" for rate in np.mean(rows, axis=0)) + " |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50)
