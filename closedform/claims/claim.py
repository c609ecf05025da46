"""A user's `exact` mapping, checked against the variables and tied to their elements."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from closedform.claims.distribution import ClaimedDistribution, adapt, is_frozen, parameters_of
from closedform.claims.marginals import InvalidParameters, Moments
from closedform.claims.statements import Conditional, Evidence, Predictive
from closedform.draws.alignment import Axis, aligned, axes_of
from closedform.draws.layout import Layout, Positions, variable_of
from closedform.exact.inputs import Floats

type Claims = Mapping[str | tuple[str, ...], Any]
type ClaimKind = Literal["posterior", "predictive", "conditional", "evidence"]

_KINDS: dict[type, ClaimKind] = {
    Conditional: "conditional",
    Evidence: "evidence",
    Predictive: "predictive",
}


@dataclass(frozen=True, eq=False)
class Claim:
    name: str
    positions: Positions
    labels: tuple[str, ...]
    distribution: ClaimedDistribution
    kind: ClaimKind = "posterior"

    @property
    def has_dependence(self) -> bool:
        stated = self.distribution.joint or self.distribution.covariance is not None
        return stated and len(self.positions) > 1


@dataclass(frozen=True, eq=False)
class Selection:
    """The elements that a key names. `axes` are those of a single name."""

    name: str
    positions: Positions
    labels: tuple[str, ...]
    shapes: Sequence[tuple[int, ...]]
    axes: Sequence[Axis] | None = None

    @classmethod
    def of(cls, key: object, layout: Layout) -> "Selection":
        selected = [layout.select(part) for part in parts_of(key)]
        name, alone = ", ".join(parts_of(key)), len(selected) == 1
        positions = np.concatenate([part.ravel() for part in selected])
        with about(name):
            if len(set(positions)) != len(positions) or not len(positions):
                raise ValueError(
                    "it must name each element once" if len(positions) else "it has no elements"
                )
        # One element keeps the user's spelling, such as level[-1].
        labels = (name,) if selected[0].ndim == 0 and alone else None
        labels = labels or tuple(layout.labels[position] for position in positions)
        shapes = [part.shape for part in selected]
        return cls(name, positions, labels, shapes, layout.axes(name) if alone else None)

    def claim(self, stated: Any, rng: np.random.Generator, support: Floats | None = None) -> Claim:
        """`support[(least, greatest), element]` is over the whole layout."""
        with about(self.name):
            matched = stated if self.axes is None else _matched(stated, self.axes)
            own = None if support is None else support[:, self.positions]
            distribution = adapt(matched, self.shapes, rng, own)
        return Claim(self.name, self.positions, self.labels, distribution)


@contextmanager
def about(name: str) -> Iterator[None]:
    """Names the claim in any ValueError, which stays invalid parameters if it was."""
    try:
        yield
    except ValueError as error:
        kind = InvalidParameters if isinstance(error, InvalidParameters) else ValueError
        raise kind(f"the claim for {name!r}: {error}") from error


def of_kind(exact: object, *kinds: ClaimKind) -> dict[object, Any]:
    stated = _checked(exact).items()
    return {key: claim for key, claim in stated if _KINDS.get(type(claim), "posterior") in kinds}


def claimed_variables(exact: object, known: Iterable[str]) -> set[str]:
    """The variables whose posterior is claimed."""
    names = list(known)
    keys = of_kind(exact, "posterior")
    return {variable_of(part, names) for key in keys for part in parts_of(key)}


def resolve(
    exact: object, layout: Layout, rng: np.random.Generator, support: Floats | None = None
) -> list[Claim]:
    """The claims about the posterior."""
    stated = of_kind(exact, "posterior").items()
    return [Selection.of(key, layout).claim(claim, rng, support) for key, claim in stated]


def _matched(claim: Any, wanted: Sequence[Axis]) -> Any:
    """The claim, with any labelled parameters in the order of the variable's own axes."""

    def match(value: Any) -> Any:
        given = axes_of(value)
        return value if given is None else aligned(value, given, wanted)

    labelled = [value for value in parameters_of(claim) if axes_of(value) is not None]
    if not labelled:
        return claim
    if isinstance(claim, Moments):
        return replace(claim, **{name: match(value) for name, value in vars(claim).items()})
    if is_frozen(claim):
        return claim.dist(*map(match, claim.args), **{k: match(v) for k, v in claim.kwds.items()})
    for value in labelled:
        # Any other object may hold data too, which have labels of their own.
        own = all(any(map(axis.shares_labels, wanted)) for axis in axes_of(value) or ())
        if own and not np.array_equal(match(value).ravel(), np.ravel(value)):
            labels = [list(axis.labels or ())[:9] for axis in wanted]
            raise ValueError(f"expected its parameters with labels in the order {labels}")
    return claim


def _checked(exact: object) -> Mapping[object, object]:
    if not isinstance(exact, Mapping) or not exact:
        got = "an empty claim" if isinstance(exact, Mapping) else type(exact).__name__
        raise ValueError(
            f"exact must map at least one name to a claim, as {{'mu': stats.norm(0, 1)}}; got {got}"
        )
    return exact


def parts_of(key: object) -> tuple[str, ...]:
    parts = key if isinstance(key, tuple) else (key,)
    if not parts or not all(isinstance(part, str) for part in parts):
        raise ValueError(f"a key of exact must be a name or a tuple of names; got {key!r}")
    return parts
