"""`verify` beside `pm.sample` on models with discrete unknowns, at an equal least bulk ESS.

Our time includes compiling the model, the diagnostics and the verdict. PyMC's steps would take up
to hours to reach our ESS, so the time of their draws is scaled up from a shorter run.
"""

import logging
import sys
from collections.abc import Iterator
from pathlib import Path

import pymc as pm
from harness import Row, seconds

import closedform as cf

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
import discrete_examples as examples

DRAWS, TUNE = 1000, 500
MODELS = {
    "a change point in 111 years": examples.change_point,
    "100 labels": examples.mixture,
    "50 sticky hidden states": examples.hidden_markov,
    "10 indicators": examples.spike_and_slab,
}
logging.getLogger("pymc").setLevel(logging.ERROR)


def race_on(work: str, model: pm.Model, exact: dict) -> Row:
    def sample():
        return pm.sample(DRAWS, tune=TUNE, chains=4, model=model, quiet=True)

    made = []
    ours = seconds(lambda: made.append(cf.assert_agrees(model, exact)))
    theirs = seconds(lambda: made.append(sample()))
    result, tree = made
    wanted, reached = (own.health["ess_bulk"].value for own in (result, cf.diagnose(tree)))
    drawing = tree.posterior.attrs["sampling_time"] * DRAWS / (DRAWS + TUNE)
    note = f"ESS {wanted:,.0f}; theirs scaled from {reached:,.0f} in {theirs:.3g} s"
    return Row(work, "`pm.sample`", ours, theirs + drawing * (wanted / reached - 1), 1, note)


def rows() -> Iterator[Row]:
    cf.verify(*examples.population(), resolution=0.5)  # the steps compile once for all models
    for work, example in MODELS.items():
        yield race_on(work, *example())
