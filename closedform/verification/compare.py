"""`compare`, which loads PyMC only if it is given a model."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING

import numpy as np

from closedform.claims.claim import Claims
from closedform.draws.health import Drawn, Roles, examine
from closedform.draws.trace import as_trace
from closedform.reporting.provenance import Replay, given_options, resolve_seed
from closedform.verification.agenda import Agenda, target_for
from closedform.verification.design import Design
from closedform.verification.exact.proofs import Proofs
from closedform.verification.examiner import Examiner
from closedform.verification.montecarlo.limits import FALSE_ALARM
from closedform.verification.result import Result
from closedform.verification.verdict import COARSEST, Look

if TYPE_CHECKING:
    from pymc.model.core import BaseModel

_DEFAULTS = {"seed": 0, "false_alarm": FALSE_ALARM, "tolerance": 0.0, "resolution": COARSEST}


def compare(
    draws: object,
    exact: Claims,
    *,
    model: BaseModel | None = None,
    seed: int = 0,
    false_alarm: float = FALSE_ALARM,
    tolerance: float = 0.0,
    resolution: float = COARSEST,
) -> Result:
    """Say whether draws made anywhere follow `exact`.

    `draws` is a DataTree, a Dataset or `{name: array[chain, draw, ...]}`. Given the `model`, the
    exact checks are made too. `seed` is for any draws that have to be taken from a claim.
    Draws too few to show an error of `resolution` sd are inconclusive, unless they disagree.
    """
    trace = as_trace(draws)
    seed = resolve_seed(seed)
    # A stream of its own: draws that a user made from the same seed must not be repeated.
    rng = np.random.default_rng([seed, zlib.crc32(b"compare")])
    if model is None:
        agenda = Agenda.of_draws(exact, trace.layout, rng)
    else:
        target = target_for(exact, model)
        trace = trace.restricted_to(target.layout)
        agenda = Agenda.of_target(exact, target, trace.layout, rng)
    if agenda.steps:
        raise ValueError("a Conditional says nothing of draws: check it with cf.verify(model, ...)")
    design = Design(agenda, false_alarm, tolerance, resolution)
    free = None if model is None else [rv.name for rv in model.free_RVs]
    drawn = Drawn(
        trace, examine(trace, Roles(design.positions, free, design.discrete & {*design.positions}))
    )
    options = given_options(locals(), _DEFAULTS)
    changed = {keyword: value for keyword, value in options.items() if value != _DEFAULTS[keyword]}
    subject = "draws, exact" if model is None else "draws, exact, model=model"
    look = Look(Examiner(design, rng), Proofs.of(design, rng), drawn)
    return look.result(Replay.of("cf.compare", subject, _DEFAULTS, changed), look.resolution)
