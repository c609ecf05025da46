"""A user's `exact` mapping, checked against the variables and tied to their elements."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from closedform.checks.laws import Law, adapt
from closedform.checks.layout import Layout, Positions, variable_of


@dataclass(frozen=True, eq=False)
class Claim:
    name: str
    positions: Positions
    labels: tuple[str, ...]
    law: Law


def claimed_variables(exact: object, known: Iterable[str]) -> set[str]:
    names = list(known)
    return {variable_of(part, names) for key in _checked(exact) for part in _parts(key)}


def resolve(exact: object, layout: Layout, rng: np.random.Generator) -> list[Claim]:
    claims = []
    for key, claim in _checked(exact).items():
        selected = [layout.select(part) for part in _parts(key)]
        name = ", ".join(_parts(key))
        positions = np.concatenate([part.ravel() for part in selected])
        try:
            if len(set(positions)) != len(positions) or not len(positions):
                raise ValueError("it must name each element once")
            _require_same_order(claim, _parts(key), layout)
            law = adapt(claim, [part.shape for part in selected], rng)
        except ValueError as error:
            raise ValueError(f"the claim for {name!r}: {error}") from error
        # One element keeps the user's spelling, such as level[-1].
        labels = (name,) if selected[0].ndim == 0 and len(selected) == 1 else None
        labels = labels or tuple(layout.labels[position] for position in positions)
        claims.append(Claim(name, positions, labels, law))
    return claims


def _require_same_order(claim: object, parts: tuple[str, ...], layout: Layout) -> None:
    """Parameters are matched by position, so the same labels in another order are refused."""
    held = [*getattr(claim, "args", ()), *getattr(claim, "kwds", {}).values()]
    held += [getattr(claim, name, None) for name in ("mean", "sd", "mean_se", "alpha", "shape")]
    orders = [
        list(layout.coords[dim])
        for part in parts
        for dim in layout.dims.get(variable_of(part, layout.shapes), ())
        if dim in layout.coords
    ]
    for value in held:
        for index in getattr(value, "axes", None) or getattr(value, "indexes", {}).values():
            given = list(index)
            for order in orders:
                if given not in orders and set(given) == set(order):
                    raise ValueError(f"expected labels in the order {order[:9]}; got {given[:9]}")


def _checked(exact: object) -> Mapping[object, object]:
    if not isinstance(exact, Mapping) or not exact:
        got = "an empty claim" if isinstance(exact, Mapping) else type(exact).__name__
        raise ValueError(
            f"exact must map at least one name to a claim, as {{'mu': stats.norm(0, 1)}}; got {got}"
        )
    return exact


def _parts(key: object) -> tuple[str, ...]:
    parts = key if isinstance(key, tuple) else (key,)
    if not parts or not all(isinstance(part, str) for part in parts):
        raise ValueError(f"a key of exact must be a name or a tuple of names; got {key!r}")
    return parts
