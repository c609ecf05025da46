"""What is wrong with a Gibbs step, at one state."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from closedform.exact.inputs import Floats
from closedform.verification.agenda import Step
from closedform.verification.exact.slices import Blame, Slice
from closedform.verification.mistakes import from_density
from closedform.verification.mistakes.records import Mistake, Slip

_PLAIN = 1e-4  # a change in a log density that is no rounding
_DRAWS = 1000
_TRIED = 5


def refit(
    step: Step, piece: Slice, blame: Blame, states: Floats, rng: np.random.Generator
) -> Mistake | None:
    name, size = piece.claim.name, len(blame.base)
    slips = (
        [Slip("left_out", left)] if (left := tuple(_left_out(step, piece, blame, states))) else []
    )
    found = None
    if blame.element is None and piece.elementwise and size > 1:
        slips.append(Slip("not_independent"))
    elif not piece.target.whole[piece.claim.positions].any():
        own = piece if blame.element is None else piece.along(blame.base, blame.element)
        rvs = own.claim.distribution.rvs
        points = (
            rvs(_DRAWS, rng)
            if rvs
            else blame.points[:, np.isin(piece.claim.positions, own.claim.positions)]
        )
        found = from_density.refit(own.claim, own.density(points), points, own.likelihood, rng)
    found = found or Mistake(name, "conditional", None, None)
    element = None
    if blame.element is not None and size > 1:
        element = piece.claim.labels[blame.element], 0
    found = replace(found, basis="conditional", slips=(*found.slips, *slips), element=element)
    return found if found.slips or found.refitted or found.claimed else None


def _left_out(step: Step, piece: Slice, blame: Blame, states: Floats) -> Iterator[str]:
    """The variables that the function does not take, and that change the model's conditional."""
    here = piece.density(blame.points)(blame.points)
    for name in (name for name in step.others if name not in step.given):
        positions = step.target.layout.positions[name].ravel()
        for other in states[:: len(states) // _TRIED + 1]:
            state = piece.state.copy()
            state[positions] = other[positions]
            with np.errstate(invalid="ignore"):
                there = replace(piece, state=state).density(blame.points)(blame.points)
            both = np.isfinite(here) & np.isfinite(there)
            blur = 1e-12 * np.abs([here[both], there[both]]).max(initial=0)
            if both.any() and np.ptp((there - here)[both]) > _PLAIN + blur:
                yield name
                break
