"""Gibbs steps against the model's joint density, at many states.

At each state, the density check is made on the step's own elements, with the others held.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from closedform.claims.marginals import InvalidParameters
from closedform.exact.inputs import Floats
from closedform.sampling.density.states import corner_states, scattered_states
from closedform.verification.agenda import Step
from closedform.verification.checks import DensityCheck
from closedform.verification.exact.density import as_exact, resolution_of
from closedform.verification.exact.records import ExactCheck, Obstacle, Proof
from closedform.verification.exact.slices import Slice
from closedform.verification.mistakes import from_conditional

# Scattered states. As many again come from running the steps, and then the corners.
_STATES, _FEW_STATES = 32, 8
_SWEEPS = 8
_LEAST_SHARE = 0.25  # of the states, that must be checked
_UNDERFLOW = -600  # a log density; at -745 the density itself is 0
_MOST_LISTED = 50


@dataclass(frozen=True, eq=False)
class _Trial:
    """A step at one state: its `density` check, or else the `error` that it raised.

    A `strained` one went past the range of floats.
    """

    state: Floats
    piece: Slice | None = None
    density: DensityCheck | None = None
    error: Exception | None = None
    strained: bool = False

    @property
    def wrong(self) -> bool:
        return not (self.density and self.density.holds)

    @property
    def worst(self) -> float:
        return (
            as_exact(self.piece.claim, self.density).worst_error
            if self.piece and self.density
            else np.inf
        )


def check_steps(
    steps: Sequence[Step], brief: bool, rng: np.random.Generator
) -> dict[str, Proof | Obstacle]:
    if not steps:
        return {}
    with warnings.catch_warnings(action="ignore"):  # the mean of an empty cluster is the finding
        usual, corners = _states(steps, _FEW_STATES if brief else _STATES, rng)
        return {step.selected.name: _check(step, usual, corners, rng) for step in steps}


def _states(steps: Sequence[Step], count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Usual ones, and corners. The steps themselves lead to those that a real run would meet."""
    target = steps[0].target
    if not len(scattered := scattered_states(target, count, rng)):
        raise ValueError(
            "the model's density is 0 at its starting point and at every draw of its priors: "
            "check the data against the likelihood's support, or pass initvals"
        )
    reached = []
    for state in scattered[: max(count // _SWEEPS, 1)]:
        for _ in range(_SWEEPS):
            for step in steps:
                state = _moved(step, state, rng)
            reached.append(state)
    best = reached[int(np.argmax(target.log_density(np.array(reached))))]
    usual, corners = np.vstack([scattered, *reached]), corner_states(target, best, rng)
    return np.unique(usual, axis=0), np.unique(corners, axis=0)


def _moved(step: Step, state: Floats, rng: np.random.Generator) -> Floats:
    """A wrong step, or a vague prior, could lead anywhere. A move far downhill is not made."""
    moved = state.copy()
    try:
        with np.errstate(all="ignore"):
            if rvs := Slice.of(step, state, rng).claim.distribution.rvs:
                moved[step.selected.positions] = rvs(2, rng)[0]
    except Exception:  # it is raised again, and judged, when this state is checked
        return state
    before, after = step.target.log_density(np.array([state, moved]))
    return moved if before - 30 - 3 * len(step.selected.positions) < after < np.inf else state


def _check(
    step: Step, usual: Floats, corners: Floats, rng: np.random.Generator
) -> Proof | Obstacle:
    heights = step.target.log_density(states := np.vstack([usual, corners]))
    far, low = heights < heights.max() + _UNDERFLOW, heights < _UNDERFLOW
    corner, trials = np.arange(len(states)) >= len(usual), []
    discrete = step.target.whole[step.selected.positions].all()
    for at in np.argsort(-heights):
        if trial := _try(step, states[at], states, rng):
            # Far from the data, a label's chances underflow. Any other step may only break down
            # there, and not in a corner, which is improbable by design.
            broke = low[at] if discrete else far[at] and not corner[at]
            excused = broke if trial.error else discrete and far[at]
            trials += [] if trial.wrong and trial.strained and excused else [trial]
    errors = [trial.error for trial in trials if trial.error]
    if errors and len(errors) == len(trials) and not isinstance(errors[0], InvalidParameters):
        raise errors[0]  # it never ran, so there is no formula to judge
    wrong = [trial for trial in trials if trial.wrong]
    if not wrong and len(trials) < _LEAST_SHARE * len(states):
        return "no_points"
    # Far from the data the densities are huge and rounding is coarse. The sharper states count.
    blurs = [resolution_of(trial.density) for trial in trials if trial.density]
    resolution = float(np.quantile(blurs, _LEAST_SHARE, method="higher")) if blurs else np.nan
    worst = np.array([trial.worst for trial in trials])
    name, past = step.selected.name, np.array([trial.wrong for trial in trials])
    check = ExactCheck(name, "conditional", "conditional", resolution, worst, past)
    check = replace(check, left_out=len(states) - len(trials))
    return _failure(step, check, wrong[0], states, rng) if wrong else Proof(check)


def _try(step: Step, state: Floats, states: Floats, rng: np.random.Generator) -> _Trial | None:
    """None where nothing can be compared."""
    flags: list[object] = []
    try:
        with np.errstate(all="ignore", under="call", over="call", call=lambda *x: flags.append(x)):
            piece = Slice.of(step, state, rng)
    except Exception as error:
        numerical = isinstance(error, ArithmeticError | np.linalg.LinAlgError)
        return _Trial(state, error=error, strained=bool(flags) or numerical)
    density = piece.check(states[:, step.selected.positions], rng)
    return _Trial(state, piece, density, strained=bool(flags)) if density else None


def _failure(
    step: Step, check: ExactCheck, trial: _Trial, states: Floats, rng: np.random.Generator
) -> Proof:
    state = step.arguments(trial.state, step.given)
    absent = {name: labels for name in state if (labels := _absent(step, name, trial.state))}
    check = replace(check, state=state, absent=absent)
    if (piece := trial.piece) is None or trial.density is None:
        error = trial.error
        fault = f"{type(error).__name__}: {error}"
        if isinstance(error, InvalidParameters):
            fault = str(error.__cause__ or error)
        return Proof(replace(check, fault=fault))
    blamed = piece.blame(trial.density, rng)
    mistake = partial(from_conditional.refit, step, piece, blamed, states, rng)
    return Proof(replace(check, gaps=blamed.gaps), mistake)


def _absent(step: Step, name: str, state: Floats) -> list[int]:
    positions = step.target.layout.positions[name].ravel()
    low, high = step.target.support[:, positions]
    if not high.max() - low.min() < min(positions.size, _MOST_LISTED):
        return []
    return np.setdiff1d(np.arange(low.min(), high.max() + 1), state[positions]).astype(int).tolist()
