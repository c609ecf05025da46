"""Predictive claims. Fresh copies of the observed variables join the draws as further elements."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from closedform.claims.claim import Claim, Selection, about, parts_of
from closedform.claims.statements import Predictive
from closedform.draws.health import Drawn, is_constant
from closedform.draws.layout import Layout, Positions
from closedform.draws.mixing import measure_mixing
from closedform.sampling.options import MAX_VALUES

if TYPE_CHECKING:
    from closedform.sampling.predictive.copy import FreshCopy
    from closedform.sampling.target import Target

MAX_PREDICTED = MAX_VALUES // 50_000
"""Elements with distributions of their own, each of which needs tens of thousands of draws."""


@dataclass(frozen=True, eq=False)
class Predictions:
    """`whole` lays out the `fresh` copies. Those of its elements that are `kept` follow the
    `offset` elements of the model's own layout, where the `claims` point to them.
    """

    fresh: Mapping[str, FreshCopy] = field(default_factory=dict)
    claims: Sequence[Claim] = ()
    whole: Layout = field(default_factory=lambda: Layout({}))
    kept: Positions = field(default_factory=lambda: np.empty(0, np.intp))
    offset: int = 0

    @classmethod
    def of(
        cls, stated: Mapping[object, Predictive], target: Target, rng: np.random.Generator
    ) -> Predictions:
        if not stated:
            return cls()
        from closedform.sampling.predictive.copy import FreshCopy  # they load PyMC
        from closedform.sampling.target import layout_of

        fresh, model = {}, target.model
        for part in (part for key in stated for part in parts_of(key)):
            name = part if part in model.named_vars else part.partition("[")[0]
            with about(part):
                fresh[name] = FreshCopy.of(target, name)
        shapes = {name: copy.shape for name, copy in fresh.items()}
        whole = layout_of(model, shapes)
        claims = [_claim(Selection.of(k, whole), v, fresh, whole, rng) for k, v in stated.items()]
        kept = np.unique(np.concatenate([claim.positions for claim in claims]))
        if len(kept) > MAX_PREDICTED:
            raise ValueError(
                f"the Predictive is on {len(kept):,} elements that may differ; the limit is "
                f"{MAX_PREDICTED:,}. Claim a part, as in {f'{next(iter(fresh))}[:100]'!r}"
            )
        offset = len(target.layout.labels)
        placed = [replace(c, positions=offset + np.searchsorted(kept, c.positions)) for c in claims]
        return cls(fresh, placed, whole, kept, offset)

    def sources(self, positions: Positions) -> Positions:
        """Where a claim's elements are in `whole`."""
        return self.kept[positions - self.offset]

    def added_to(self, drawn: Drawn, rng: np.random.Generator) -> Drawn:
        """With a copy for each draw."""
        if not self.fresh:
            return drawn
        trace, rows = drawn.trace, []
        for name, copy in self.fresh.items():
            points = trace.rows(copy.target.free).reshape(len(copy.target.free), -1).T
            elements = np.flatnonzero(np.isin(self.whole.positions[name], self.kept))
            rows.append(copy.draw(points, elements, rng).T.reshape(-1, *trace.values.shape[1:]))
        own, added = trace.layout, self._layout
        layout = Layout(*({**vars(own)[k], **vars(added)[k]} for k in ("shapes", "dims", "coords")))
        trace = replace(trace, layout=layout, values=np.concatenate([trace.values, *rows]))
        pairs = zip(added.labels, trace.values[self.offset :], strict=True)
        mixing = {label: measure_mixing(row) for label, row in pairs if not is_constant(row)}
        health = replace(drawn.health, elements=drawn.health.elements | mixing)
        return replace(drawn, trace=trace, health=health)

    @cached_property
    def _layout(self) -> Layout:
        """A variable that is kept only in part has a name for each element."""
        shapes: dict[str, tuple[int, ...]] = {}
        for name, positions in self.whole.positions.items():
            own = np.intersect1d(positions, self.kept)
            parts = dict.fromkeys((self.whole.labels[position] for position in own), ())
            shapes |= {name: positions.shape} if own.size == positions.size else parts
        dims = {name: own for name, own in self.whole.dims.items() if name in shapes}
        return Layout(shapes, dims, self.whole.coords)


def _claim(
    selected: Selection,
    stated: Predictive,
    fresh: Mapping[str, FreshCopy],
    whole: Layout,
    rng: np.random.Generator,
) -> Claim:
    """One distribution for all the rows is checked on one row of each kind."""
    if len(selected.shapes) == 1 and len(selected.positions) > 1:
        name = next(name for name, own in whole.positions.items() if selected.positions[0] in own)
        kinds = fresh[name].kinds()[selected.positions - whole.positions[name].min()]
        first = np.sort(np.unique(kinds, return_index=True)[1])
        labels = tuple(selected.labels[at] for at in first)
        with suppress(ValueError):  # its parameters are arrays, or it is joint
            one = Selection(selected.name, first[:1], labels[:1], [()]).claim(
                stated.distribution, rng
            )
            if one.distribution.marginals:
                shapes = [(len(first),) if len(first) > 1 else ()]
                selected = Selection(selected.name, selected.positions[first], labels, shapes)
    return replace(selected.claim(stated.distribution, rng), kind="predictive")
