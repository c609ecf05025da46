"""Whether draws can be trusted.

The limits on R-hat and ESS are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021),
and that on E-BFMI is Betancourt's (2016).
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from arviz_stats.base import array_stats

from closedform.draws.copies import copies, lockstep, never_repeats
from closedform.draws.diagnostics import Bound, Diagnostic
from closedform.draws.layout import Positions
from closedform.draws.mixing import Mixing, measure_mixing
from closedform.draws.trace import Trace
from closedform.exact.inputs import Floats
from closedform.reporting.schema import stored

MAX_RHAT = 1.01
LOST_RHAT = 1.05
"""Past this, chains are in different places, and not merely short."""
MIN_ESS = 400
MIN_BFMI = 0.3
MAX_COPIES = 2
MAX_LOCKSTEP = 0.3
# Had a chain this many chances to leave a value, as the others did, staying there is no luck.
_MOST_MOVES_MISSED = 40
MOST_NAMED = 3
_MOST_IN_LOCKSTEP = 20


@stored("health", "chains length diagnostics elements")
@dataclass(frozen=True)
class Health:
    """The diagnostics of `chains` chains of `length` draws, and each examined element's mixing."""

    chains: int
    length: int
    diagnostics: tuple[Diagnostic, ...]
    elements: dict[str, Mixing]

    @property
    def size(self) -> int:
        """The draws of all chains."""
        return self.chains * self.length

    @property
    def problems(self) -> tuple[Diagnostic, ...]:
        return tuple(d for d in self.diagnostics if d.required and d.status != "passed")

    @property
    def trusted(self) -> bool:
        return not self.problems

    @property
    def copies(self) -> float:
        """The factor by which copied draws inflate the variance of a mean, at most."""
        return next((d.value or 1.0 for d in self.diagnostics if d.kind == "copies"), 1.0)

    def autocorr_time(self, label: str | None = None) -> float:
        """An element's longest autocorrelation time; the longest of all, if it never moved."""
        mixings = [self.elements[label]] if label in self.elements else self.elements.values()
        unmeasured = 1.0 if mixings else self.size  # with none to examine, all are certain
        least = min((m.least_ess for m in mixings if m.least_ess > 0), default=unmeasured)
        return max(self.size / least, 1.0) * self.copies

    def including(self, diagnostic: Diagnostic) -> "Health":
        return replace(self, diagnostics=(diagnostic, *self.diagnostics))

    def __getitem__(self, kind: str) -> Diagnostic:
        """By its kind or, for a reader of reports, by the label that they show."""
        return {key: d for d in self.diagnostics for key in (d.kind, d.label)}[kind]

    def worst_first(self) -> list[str]:
        return sorted(self.elements, key=lambda label: -severity(self.elements[label]))


@dataclass(frozen=True, eq=False)
class Roles:
    """What is known of the elements, beyond their draws.

    `free` names the model's free variables. `discrete` elements are claimed to repeat their values.
    `own_sampler` made the draws here, so none is a copy.
    """

    claimed: Positions | None = None
    free: Collection[str] | None = None
    discrete: Collection[int] = ()
    own_sampler: bool = False


def severity(mixing: Mixing) -> float:
    """How near an element is to its closest limit: over 1 is past it, and infinite is unmeasured.

    R-hat is left out where there is none, as with one chain.
    """
    if not (mixing.ess_bulk > 0 and mixing.ess_tail > 0):
        return math.inf
    shortfall = MIN_ESS / min(mixing.ess_bulk, mixing.ess_tail)
    return float(np.fmax(shortfall, (mixing.rhat - 1) / (MAX_RHAT - 1)))


def examine(trace: Trace, roles: Roles | None = None) -> Health:
    """Diagnose every element that moves, or that should have."""
    roles, labels = roles or Roles(), trace.layout.labels
    constant = is_constant(trace.values)
    excused = constant & ~_must_move(trace, constant, roles)
    rows = {labels[i]: trace.values[i] for i in np.flatnonzero(~excused)}
    elements = {label: measure_mixing(draws) for label, draws in rows.items()}
    with np.errstate(invalid="ignore"):
        stuck = {label: _stuck_chains(draws) for label, draws in rows.items()}
    broken = {label: float(np.sum(~np.isfinite(draws))) for label, draws in rows.items()}
    still = [labels[i] for i in np.flatnonzero(excused)]
    named = ", ".join(still[:MOST_NAMED])
    sound = {label: draws for label, draws in rows.items() if not broken[label]}
    size = trace.chains * trace.length
    judged = elements or {"": Mixing(1.0, size, size, size)}  # all may be certain
    diagnostics = (
        *_unmixed(trace, elements, roles),
        _worst("non_finite", broken or {"": 0.0}, 0, "at most"),
        _worst("stuck", stuck or {"": 0.0}, 0, "at most"),
        *(() if roles.own_sampler else _copying(sound, labels, roles)),
        _worst("rhat", {k: m.rhat for k, m in judged.items()}, MAX_RHAT, "at most"),
        _worst("ess_bulk", {k: m.ess_bulk for k, m in judged.items()}, MIN_ESS, "at least"),
        _worst("ess_tail", {k: m.ess_tail for k, m in judged.items()}, MIN_ESS, "at least"),
        *_sampler_diagnostics(trace),
        Diagnostic("constant", len(still), 0, "at most", named, required=False),
    )
    return Health(trace.chains, trace.length, diagnostics, elements)


def is_constant(draws: Floats) -> np.ndarray:
    """To within rounding, for each of `draws[..., chain, draw]`."""
    low, high = draws.min(axis=(-2, -1)), draws.max(axis=(-2, -1))
    with np.errstate(invalid="ignore"):
        return high - low <= 4 * np.spacing(np.maximum(-low, high))


def _must_move(trace: Trace, constant: np.ndarray, roles: Roles) -> np.ndarray:
    """Where standing still would mean a stuck sampler, and not a constant or a certain label."""
    if roles.own_sampler and roles.free and trace.integers.issuperset(roles.free):
        return np.zeros(len(constant), bool)  # the search for modes tries their other values
    must = np.full(len(constant), constant.all())
    if roles.claimed is not None:
        must[roles.claimed] = True
    for name, positions in trace.layout.positions.items():
        if constant.all() or not constant[positions].any():
            continue
        if name in trace.integers or _are_labels(trace.values[positions]):
            must[positions] = False
        elif roles.free is not None:
            is_free = name in roles.free
            must[positions] = is_free & (must[positions] | constant[positions].all())
        elif roles.claimed is None:
            must[positions] = constant[positions].all()
    return must


def _are_labels(draws: Floats) -> bool:
    """Whole numbers, of which some move."""
    return bool(np.array_equal(draws, draws.round()) and np.ptp(draws, axis=(-2, -1)).any())


def _stuck_chains(draws: Floats) -> float:
    """Chains that never move, but for those that rest where the others nearly always are."""
    still = np.ptp(draws, axis=1) == 0
    if still.any() and not still.all():
        moving = draws[~still]
        seldom = np.count_nonzero(np.diff(moving)) < _MOST_MOVES_MISSED * len(moving)
        still &= ~(seldom & (draws[:, 0] == np.median(moving)))
    return float(still.sum())


def _unmixed(trace: Trace, elements: dict[str, Mixing], roles: Roles) -> tuple[Diagnostic, ...]:
    """Chains that are far apart on a discrete free variable, which has remedies of its own."""
    whole = [name for name in roles.free or () if name in trace.integers]
    labels = (trace.layout.labels[i] for name in whole for i in trace.layout.positions[name].flat)
    rhats = {label: elements[label].rhat for label in labels if label in elements}
    apart = {label: rhat for label, rhat in rhats.items() if rhat > LOST_RHAT}
    return (_worst("unmixed", apart, LOST_RHAT, "at most"),) if apart else ()


def _copying(
    rows: dict[str, Floats], labels: Sequence[str], roles: Roles
) -> tuple[Diagnostic, ...]:
    judged = rows.keys() - {labels[i] for i in roles.discrete}
    # Beside a quantity that is new at every draw, one that repeats is most likely discrete. It is
    # still judged if it is claimed, since copies would then make a wrong verdict.
    if any(map(never_repeats, rows.values())):
        judged &= {labels[i] for i in (() if roles.claimed is None else roles.claimed)}
    repeats = {label: copies(draws) for label, draws in rows.items() if label in judged}
    some = list(rows)[:: len(rows) // _MOST_IN_LOCKSTEP + 1]
    together = {label: lockstep(rows[label]) for label in some}
    return (
        _worst("copies", repeats or {"": 1.0}, MAX_COPIES, "at most"),
        _worst("lockstep", together or {"": 0.0}, MAX_LOCKSTEP, "at most"),
    )


def _worst(kind: str, values: dict[str, float], limit: float, bound: Bound) -> Diagnostic:
    column = np.array(list(values.values()))
    # Both pick the first NaN, so a value that is missing counts as the worst.
    worst = int(np.argmax(column) if bound == "at most" else np.argmin(column))
    value = None if np.isnan(column[worst]) else float(column[worst])
    return Diagnostic(kind, value, limit, bound, list(values)[worst])


def _sampler_diagnostics(trace: Trace) -> tuple[Diagnostic, ...]:
    def count(name: str) -> float | None:
        return float(np.count_nonzero(trace.stats[name])) if name in trace.stats else None

    divergences, cut_short = count("diverging"), count("reached_max_treedepth")
    return (
        # Other samplers than NUTS have no divergences to report.
        Diagnostic("divergences", divergences, 0, "at most", required=divergences is not None),
        Diagnostic("bfmi", _least_bfmi(trace), MIN_BFMI, "at least", required=False),
        Diagnostic("tree_depth", cut_short, 0, "at most", required=False),
    )


def _least_bfmi(trace: Trace) -> float | None:
    energy = trace.stats.get("energy")
    if energy is None or not np.isfinite(energy).all() or not np.ptp(energy, axis=1).all():
        return None
    return float(np.min(array_stats.bfmi(energy)))


@dataclass(frozen=True, eq=False)
class Drawn:
    """Draws, and a few points of the free variables from wherever else the model has mass."""

    trace: Trace
    health: Health
    probes: Floats | None = None
