"""Claims against the posterior of a model whose every state is known."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from closedform.claims.claim import Claim
from closedform.claims.marginals import runs
from closedform.claims.precision import SINGLE
from closedform.exact.inputs import Floats
from closedform.sampling.density.enumeration import Enumeration
from closedform.verification.agenda import Agenda
from closedform.verification.exact.density import EPSILON, Precision
from closedform.verification.exact.gaps import (
    FLOOR,
    SINGLE_FLOOR,
    Name,
    Statistic,
    check_statistics,
)
from closedform.verification.exact.moments import Allowed, TrueMoments, moment_statistics
from closedform.verification.exact.records import Obstacle, Proof
from closedform.verification.montecarlo.comparison import AlphaBudget

_ULPS = 64
_MOST_VALUES = 4096  # of an element or a joint claim; the most probable are compared
_SAME = 1e-9  # of a Deterministic's range: closer values differ only by rounding
_COPIES = 40  # draws of a predictive, at which its cdf is compared
_MOST_MIXED = 50_000_000  # states times values of a predictive


def check_enumerated(
    claim: Claim, agenda: Agenda, model: Enumeration, budget: AlphaBudget, rng: np.random.Generator
) -> Proof | Obstacle:
    distribution, single = claim.distribution, Precision.of(claim, model.target).inputs
    # A chance is the exponential of a log density, and so has that one's absolute error.
    rounding = _ULPS * (SINGLE if single else EPSILON)
    share = FLOOR + SINGLE_FLOOR * single + rounding * abs(model.log_integral)
    chances = _Chances(share + budget.tolerance, rounding)
    stated = distribution.marginals
    if claim.kind == "predictive":
        found = _predicted(claim, agenda, model, chances, rng)
    elif stated and stated[0].at_most is None:
        return _moments(claim, model, share - FLOOR, budget)
    elif claim.has_dependence or not stated:
        found = _joint(claim, model, chances, rng)
    else:
        found = list(_marginals(claim, model, chances, budget.tolerance))
    if isinstance(found, str):
        return found
    return Proof(check_statistics(claim, "enumeration", found, share))


class _Chances:
    """Each may be off by a `share` of its event's sd, and by the `rounding` of 1."""

    def __init__(self, share: float, rounding: float) -> None:
        self._share, self._rounding = share, rounding

    def statistic(self, name: Name, claimed: Floats, true: Floats) -> Statistic:
        claimed = np.nan_to_num(claimed, nan=np.inf, posinf=np.inf)
        sd = np.sqrt(np.maximum(true * (1 - true), 0))
        allowance = self._share * (sd + self._share) + self._rounding
        return Statistic(name, claimed, true, allowance, np.maximum(sd, self._share))


def _moments(claim: Claim, model: Enumeration, rounding: float, budget: AlphaBudget) -> Proof:
    values = model.recorded[:, claim.positions]
    mean = model.chances @ values
    factor = ((values - mean) * np.sqrt(model.chances)[:, None]).T
    # 1 - p has no more digits than p has, so the sd of a nearly certain event has few.
    size, sd = np.abs(values).max(axis=0), np.linalg.norm(factor, axis=1)
    size, span = np.where(size > 0, size, size.max()), np.ptp(values, axis=0)
    of_mean = rounding * sd + _ULPS * EPSILON * size + FLOOR**2 * span
    of_sd = rounding * sd + np.sqrt(sd**2 + _ULPS * EPSILON * size**2) - sd
    true = TrueMoments(mean, factor, of_mean, of_sd, epsilon=of_sd / np.where(sd > 0, sd, np.inf))
    allowed = Allowed.of(claim, true, budget)
    # Beside the sd of an event that is all but certain any rounding is large, so its range serves.
    blur = (rounding + _ULPS * EPSILON * size / np.where(span > 0, span, np.inf)) * sd
    telling = TrueMoments(0 * mean, factor, blur, blur)
    resolution = Allowed.of(claim, telling, budget).resolution
    statistics = list(moment_statistics(claim, true, allowed))
    return Proof(check_statistics(claim, "enumeration", statistics, resolution))


def _marginals(
    claim: Claim, model: Enumeration, chances: _Chances, tolerance: float
) -> Iterator[Statistic]:
    tables = [_table(model.recorded[:, position], model.chances) for position in claim.positions]
    rows = max(table.shape[1] for table in tables)
    padded = [np.pad(table, [(0, 0), (0, rows - table.shape[1])], "edge") for table in tables]
    values, low, high, below, up_to = np.stack(padded, axis=-1)
    stated_below, stated_up_to = _at_most(claim, low), _at_most(claim, high)

    def named(relation: str) -> Name:
        return lambda row, at: (claim.labels[at], f"chance of {relation}{values[row, at]:.6g}")

    if not tolerance:  # an approximation may spread its mass between the values
        yield chances.statistic(named(""), stated_up_to - stated_below, up_to - below)
    else:
        stated_up_to = np.clip(up_to, stated_below, _at_most(claim, _before_next(values, low)))
    yield replace(chances.statistic(named("at most "), stated_up_to, up_to), derived=not tolerance)


def _before_next(values: Floats, low: Floats) -> Floats:
    """Just short of each element's next value, and as far again beyond its last."""
    steps = np.diff(values, axis=0, append=values[-1:])
    return np.where(steps > 0, np.roll(low, -1, axis=0), values + steps.max(axis=0) / 2)


def _table(values: Floats, chances: Floats) -> Floats:
    """For each distinct value: itself, the ends of its window, and the chance up to each end."""
    distinct, which = np.unique(values, return_inverse=True)
    masses = np.bincount(which, chances)
    chosen = distinct[np.sort(np.argsort(-masses)[:_MOST_VALUES])]
    whole = np.array_equal(distinct, distinct.round())
    margin = 0.0 if whole else _SAME * np.abs(distinct).max()
    low, high = np.nextafter(chosen - margin, -np.inf), chosen + margin
    cumulative = np.r_[0.0, np.cumsum(masses)]
    below, up_to = (cumulative[np.searchsorted(distinct, end, "right")] for end in (low, high))
    return np.array([chosen, low, high, below, up_to])


def _at_most(claim: Claim, points: Floats) -> Floats:
    parts = runs(claim.distribution.marginals or ())
    with np.errstate(all="ignore"):
        return np.hstack([part.at_most(points[:, run]) for run, part in parts if part.at_most])


def _joint(
    claim: Claim, model: Enumeration, chances: _Chances, rng: np.random.Generator
) -> list[Statistic] | Obstacle:
    distribution = claim.distribution
    if distribution.logpdf is None:
        return "no_density"
    rows, which = np.unique(model.recorded[:, claim.positions], axis=0, return_inverse=True)
    masses = np.bincount(which.ravel(), model.chances)
    order = np.argsort(-masses)
    rest = rng.permutation(order[_MOST_VALUES:])[:_MOST_VALUES]
    chosen = np.r_[order[:_MOST_VALUES], rest]
    # Where the model has no mass: the claim's own draws, and one step on from the likeliest rows.
    near = (rows[order[:64], None] + np.eye(rows.shape[1])[None]).reshape(-1, rows.shape[1])
    others = distribution.rvs(_MOST_VALUES, rng) if distribution.rvs else near
    known = {row.tobytes() for row in rows + 0.0}
    stray = np.unique([row for row in others + 0.0 if row.tobytes() not in known], axis=0)
    points = np.vstack([rows[chosen], stray.reshape(-1, rows.shape[1])])
    true, heights = np.r_[masses[chosen], np.zeros(len(stray))], distribution.logpdf(points)
    if not distribution.normalised and np.isfinite(heights).any():
        heights = heights - heights.max()
        heights += np.log(true.sum() / np.exp(heights).sum())

    def name(_: int, row: int) -> tuple[str, str]:
        return claim.name, f"chance of ({', '.join(f'{x:.6g}' for x in points[row, :12])})"

    return [chances.statistic(name, np.exp(heights), true)]


def _predicted(
    claim: Claim, agenda: Agenda, model: Enumeration, chances: _Chances, rng: np.random.Generator
) -> list[Statistic] | Obstacle:
    """The mixture over the states of the observed variable's cdf, at some of its draws."""
    stated = claim.distribution.marginals
    work = len(model.states) * len(claim.positions) * _COPIES
    if claim.has_dependence or not stated or stated[0].at_most is None or work > _MOST_MIXED:
        return "predictive"
    points, true = np.empty((2, 2 * _COPIES, len(claim.positions)))
    for name, rows, elements in agenda.parts(claim):
        copy = agenda.predictions.fresh[name]
        states = model.states[rng.choice(len(model.states), 50 * _COPIES, p=model.chances)]
        drawn = np.sort(copy.draw(states, elements, rng), axis=0)
        drawn = drawn[np.linspace(0, len(drawn) - 1, _COPIES).astype(int)]
        whole = np.array_equal(drawn, drawn.round())
        points[:, rows] = np.vstack([drawn, drawn - 1 if whole else 2 * drawn - drawn.mean(axis=0)])
        if (given := copy.at_most(model.states, points[:, rows], elements)) is None:
            return "predictive"
        true[:, rows] = np.tensordot(model.chances, given, 1)

    def named(row: int, at: int) -> tuple[str, str]:
        return claim.labels[at], f"chance of at most {points[row, at]:.6g}"

    return [chances.statistic(named, _at_most(claim, points), true)]
