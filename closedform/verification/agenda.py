"""All that `exact` claims, tied to a model or to draws. A bad claim is refused here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from closedform.claims.claim import (
    Claim,
    Selection,
    about,
    claimed_variables,
    of_kind,
    parts_of,
    resolve,
)
from closedform.claims.lattice import unbounded
from closedform.claims.statements import Conditional, Evidence
from closedform.draws.layout import Layout, Positions
from closedform.exact.inputs import Floats
from closedform.verification.predictions import Predictions

if TYPE_CHECKING:
    from pymc.model.core import BaseModel

    from closedform.sampling.target import Target


@dataclass(frozen=True, eq=False)
class Step:
    """A Conditional on the `selected` elements, whose function is `given` these variables."""

    target: Target
    selected: Selection
    conditional: Conditional
    given: Sequence[str]
    others: Sequence[str]

    @classmethod
    def of(cls, key: object, conditional: Conditional, target: Target) -> Step:
        free = {rv.name: target.layout.positions[rv.name] for rv in target.model.free_RVs}
        with about(", ".join(parts_of(key))):
            if any(
                part.partition("[")[0] not in free and part not in free for part in parts_of(key)
            ):
                raise ValueError(f"a Conditional must be on free variables, of {list(free)[:30]}")
        selected = Selection.of(key, target.layout)
        others = [name for name, own in free.items() if not np.isin(own, selected.positions).all()]
        with about(selected.name):
            return cls(target, selected, conditional, conditional.given(others), others)

    def arguments(self, state: Floats, names: Sequence[str]) -> dict[str, Any]:
        """Copies, which the function is free to change."""
        values = zip(self.target.model.free_RVs, self.target.rows(state), strict=True)
        return {rv.name: value[()] for rv, value in values if rv.name in names}

    def claim(self, state: Floats, rng: np.random.Generator) -> Claim:
        stated = self.conditional.function(**self.arguments(state, self.given))
        return replace(self.selected.claim(stated, rng, self.target.support), kind="conditional")


@dataclass(frozen=True, eq=False)
class ClaimedEvidence:
    name: str
    stated: Evidence


@dataclass(frozen=True, eq=False)
class Agenda:
    """`claims` are those that draws can test: on the posterior, and on `predictions`."""

    names: tuple[str, ...]
    claims: Sequence[Claim]
    target: Target | None = None
    steps: Sequence[Step] = ()
    evidence: ClaimedEvidence | None = None
    predictions: Predictions = field(default_factory=Predictions)

    @classmethod
    def of_draws(cls, exact: object, layout: Layout, rng: np.random.Generator) -> Agenda:
        for key, claim in of_kind(exact, "conditional", "evidence", "predictive").items():
            raise ValueError(f"the {type(claim).__name__} for {key!r} needs the model too")
        return cls(_names(exact), resolve(exact, layout, rng))

    @classmethod
    def of_target(
        cls, exact: object, target: Target, layout: Layout, rng: np.random.Generator
    ) -> Agenda:
        """`layout` is the target's, with any labels that draws have added."""
        support = unbounded(len(layout.labels))
        support[:, target.free] = target.support
        predictions = Predictions.of(of_kind(exact, "predictive"), target, rng)
        claims = [*resolve(exact, layout, rng, support), *predictions.claims]
        steps = [Step.of(*stated, target) for stated in of_kind(exact, "conditional").items()]
        return cls(
            _names(exact), claims, target, steps, _evidence(exact, target.model), predictions
        )

    def parts(self, claim: Claim) -> Iterator[tuple[str, Positions, Positions]]:
        """Each variable of a claim, its places in the claim, and their flat indices in it."""
        assert self.target is not None
        layout, positions = self.target.layout, claim.positions
        if claim.kind == "predictive":
            layout, positions = self.predictions.whole, self.predictions.sources(positions)
        for name, own in layout.positions.items():
            if (rows := np.flatnonzero(np.isin(positions, own))).size:
                yield name, rows, positions[rows] - own.min()


def target_for(
    exact: object, model: BaseModel, initvals: Mapping[Any, Any] | None = None
) -> Target:
    """It records the Deterministics that are claimed."""
    from closedform.sampling.target import prepare, variable_names  # it loads PyMC

    names = variable_names(model)
    _refuse_observed(exact, model)
    return prepare(model, claimed_variables(exact, names), initvals)


def _names(exact: object) -> tuple[str, ...]:
    keys = of_kind(exact, "posterior", "predictive", "conditional", "evidence")
    return tuple(", ".join(parts_of(key)) for key in keys)


def _refuse_observed(exact: object, model: BaseModel) -> None:
    observed = {rv.name for rv in model.observed_RVs}
    for key in of_kind(exact, "posterior"):
        if observed.intersection(parts_of(key)):
            raise ValueError(
                f"{key!r} is observed, and so has no posterior. Claim a fresh copy of it with "
                "cf.Predictive(...), or its log marginal likelihood with cf.Evidence(...)"
            )


def _evidence(exact: object, model: BaseModel) -> ClaimedEvidence | None:
    """Of some of the data alone it could be marginal or conditional, so all must be named."""
    if not (stated := list(of_kind(exact, "evidence").items())):
        return None
    if len(stated) > 1:
        raise ValueError("exact can hold one Evidence, whose key names all the observed variables")
    [(key, claim)] = stated
    wanted = [term.name for term in (*model.observed_RVs, *model.potentials)]
    # PyMC renames a variable that has missing values.
    named = {name if name in wanted else f"{name}_observed" for name in parts_of(key)}
    if not wanted or named != set(wanted):
        right = wanted[0] if len(wanted) == 1 else tuple(wanted)
        expected = f"expected {right!r}" if wanted else "this model has none"
        raise ValueError(
            "the key of an Evidence must name all the observed variables and Potentials: "
            f"{expected}; got {key!r}"
        )
    return ClaimedEvidence(", ".join(parts_of(key)), claim)
