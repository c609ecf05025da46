"""`verify` beside `pm.sample` and `az.summary`, through Python, pytest and the command.

The peer keeps PyMC's defaults, with nutpie, and is given just the draws that reach our ESS.
"""

import logging
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import arviz as az
import numpy as np
import pymc as pm
from harness import Row, seconds
from scipy import stats

import closedform as cf

PEER = "`pm.sample`, `az.summary`"
COMMAND = Path(sys.executable).with_name("closedform")
logging.getLogger("pymc").setLevel(logging.ERROR)


def sample_and_summarise(model: pm.Model, draws: int, names: list[str]):
    trace = pm.sample(draws, chains=4, model=model, var_names=names, quiet=True)
    return az.summary(trace, var_names=names, round_to="none")


def regression(seed: int, rows: int, size: int, container=lambda name, values: values):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, size))
    y = x.sum(axis=1) + rng.normal(size=rows)
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, 2, shape=size)
        pm.Normal("y", container("x", x) @ beta, 1, observed=container("rows", y))
    cov = np.linalg.inv(x.T @ x + np.eye(size) / 4)
    return model, {"beta": stats.multivariate_normal(cov @ x.T @ y, cov)}


def race_on(work: str, cases: list, target: float) -> Row:
    """Each case is run once by each side, and the medians are compared."""
    ours, theirs = [], []
    for model, exact in cases:
        results = []
        ours.append(seconds(lambda: results.append(cf.assert_agrees(model, exact, sample="full"))))  # noqa: B023
        pilot = sample_and_summarise(model, 1000, ["beta"])
        draws = int(1000 * results[0].health["bulk ESS"].value / pilot["ess_bulk"].min())
        theirs.append(seconds(lambda: sample_and_summarise(model, draws, ["beta"])))  # noqa: B023
        assert np.allclose(pilot["mean"], exact["beta"].mean, atol=0.2 * pilot["sd"].max())
    return Row(work, PEER, median(ours), median(theirs), target)


def _forget_compiled() -> None:
    from closedform.sampling import structure

    structure._recent.clear()


def new_models(rows: int, size: int) -> Iterator[tuple]:
    """As in a second run of a test: the caches on disk are warm, and none in memory."""
    for seed in range(3):
        cf.verify(*regression(seed, rows, size), sample="full")
        _forget_compiled()
        yield regression(seed, rows, size)


def process(*arguments: object, cwd: str) -> float:
    command = list(map(str, arguments))
    return seconds(lambda: subprocess.run(command, cwd=cwd, check=True, capture_output=True))


TEST = """
import sys
sys.path.insert(0, {here!r})
import numpy as np, pymc as pm, pytest
from speed_verify import cf, regression, sample_and_summarise

@pytest.mark.parametrize("seed", range(10))
def test_ours(seed):
    cf.assert_agrees(*regression(seed, 50, 2, pm.Data), sample="full")

@pytest.mark.parametrize("seed", range(10))
def test_peer(seed):
    model, exact = regression(seed, 50, 2, pm.Data)
    table = sample_and_summarise(model, 4000, ["beta"])
    assert np.allclose(table["mean"], exact["beta"].mean, atol=0.05)
"""


def rows() -> Iterator[Row]:
    for label, count, size in (("2 x 50", 50, 2), ("20 x 2,000", 2000, 20)):
        yield race_on(f"one new model, {label}", new_models(count, size), 1)
        cf.verify(*regression(0, count, size, pm.Data))
        further = [regression(seed, count, size, pm.Data) for seed in range(1, 6)]
        yield race_on(f"each further case, {label}", further, 10)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_it.py").write_text(TEST.format(here=str(Path(__file__).parent)))
        times = (
            process(sys.executable, "-m", "pytest", "-k", k, cwd=folder) for k in ("ours", "peer")
        )
        yield Row("pytest, 10 cases, whole process", PEER, *times, 2)
        least = min(process(COMMAND, "--help", cwd=folder) for _ in range(5))
        yield Row("`closedform --help`", "0.3 s", least, 0.3, 1)
