"""Whether draws can be trusted. Each diagnostic is data: a label, a value, a limit and advice."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
from arviz_stats.base import array_stats

from closedform.checks.layout import Floats, Positions
from closedform.checks.mixing import Mixing, measure_mixing
from closedform.checks.trace import Trace

MAX_RHAT = 1.01
MIN_ESS = 400
MIN_BFMI = 0.3

_ADVICE = {
    "non-finite draws": "Look for a division by zero, or the log of a negative, in the model.",
    "stuck chains": "Give `initvals` near the posterior, or more `tune`. If the quantity is "
    "constant by design, leave it out.",
    "divergences": "Raise `target_accept`, or write a hierarchy in its non-centred form.",
    "R-hat": "Run four chains with more `tune` and `draws`. If they still differ, look for "
    "several modes, or for a parameter that the data do not identify.",
    "bulk ESS": "Take more `draws`, or reparameterise to lessen correlations.",
    "tail ESS": "Take more `draws`, or tame heavy tails with a firmer prior or a log scale.",
    "E-BFMI": "The sampler crosses energy levels slowly. Try a non-centred form or lighter tails.",
    "draws at the depth limit": "Trajectories were cut short, which is slow but not wrong. "
    "Rescale or decorrelate the parameters.",
}


@dataclass(frozen=True)
class Diagnostic:
    """`value` is that of the worst element, `quantity`; it is None if the check was not made.

    Only a `required` check bars trust, by failing or by not being made.
    """

    label: str
    value: float | None
    limit: float
    bound: Literal["at most", "at least"]
    quantity: str = ""
    required: bool = True

    @property
    def status(self) -> Literal["passed", "failed", "not made"]:
        if self.value is None:
            return "not made"
        within = self.value <= self.limit if self.bound == "at most" else self.value >= self.limit
        return "passed" if within else "failed"

    @property
    def advice(self) -> str:
        return _ADVICE[self.label]


@dataclass(frozen=True)
class Health:
    """The diagnostics of `chains` chains of `length` draws, and each examined element's mixing."""

    chains: int
    length: int
    diagnostics: tuple[Diagnostic, ...]
    elements: dict[str, Mixing]

    @property
    def problems(self) -> tuple[Diagnostic, ...]:
        return tuple(d for d in self.diagnostics if d.required and d.status != "passed")

    @property
    def trusted(self) -> bool:
        return not self.problems

    def __getitem__(self, label: str) -> Diagnostic:
        return {diagnostic.label: diagnostic for diagnostic in self.diagnostics}[label]


def examine(
    trace: Trace, claimed: Positions | None = None, free: Collection[str] | None = None
) -> Health:
    """Diagnose every element that should move, and any that is `claimed`.

    Unless the `free` variables are known, every variable is taken for one.
    """
    positions = np.flatnonzero(~_fixed_by_design(trace, free or trace.layout.shapes))
    if claimed is not None:
        positions = np.union1d(positions, claimed)
    rows = {trace.layout.labels[position]: trace.values[position] for position in positions}
    elements = {label: measure_mixing(draws) for label, draws in rows.items()}
    with np.errstate(invalid="ignore"):
        stuck = {label: _stuck_chains(draws) for label, draws in rows.items()}
    broken = {label: float(np.sum(~np.isfinite(draws))) for label, draws in rows.items()}
    diagnostics = (
        _worst("non-finite draws", broken, 0, "at most"),
        _worst("stuck chains", stuck, 0, "at most"),
        _worst("R-hat", {k: m.rhat for k, m in elements.items()}, MAX_RHAT, "at most"),
        _worst("bulk ESS", {k: m.ess_bulk for k, m in elements.items()}, MIN_ESS, "at least"),
        _worst("tail ESS", {k: m.ess_tail for k, m in elements.items()}, MIN_ESS, "at least"),
        *_sampler_diagnostics(trace),
    )
    return Health(trace.chains, trace.length, diagnostics, elements)


def _fixed_by_design(trace: Trace, free: Collection[str]) -> np.ndarray:
    """Constant elements, such as a correlation's diagonal, but never a whole free variable."""
    low, high = trace.values.min(axis=(1, 2)), trace.values.max(axis=(1, 2))
    with np.errstate(invalid="ignore"):
        fixed = high - low <= 4 * np.spacing(np.abs(high))
    for positions in map(trace.layout.positions.__getitem__, free):
        if fixed[positions].all():
            fixed[positions] = False
    return fixed


def _stuck_chains(draws: Floats) -> float:
    return float(np.sum(np.ptp(draws, axis=1) == 0))


def _worst(
    label: str, values: dict[str, float], limit: float, bound: Literal["at most", "at least"]
) -> Diagnostic:
    column = np.array(list(values.values()))
    # Both pick the first NaN, so a value that is missing counts as the worst.
    worst = int(np.argmax(column) if bound == "at most" else np.argmin(column))
    value = None if np.isnan(column[worst]) else float(column[worst])
    return Diagnostic(label, value, limit, bound, list(values)[worst])


def _sampler_diagnostics(trace: Trace) -> tuple[Diagnostic, ...]:
    def count(name: str) -> float | None:
        return float(np.count_nonzero(trace.stats[name])) if name in trace.stats else None

    divergences, cut_short = count("diverging"), count("reached_max_treedepth")
    return (
        # Other samplers than NUTS have no divergences to report.
        Diagnostic("divergences", divergences, 0, "at most", required=divergences is not None),
        Diagnostic("E-BFMI", _least_bfmi(trace), MIN_BFMI, "at least", required=False),
        Diagnostic("draws at the depth limit", cut_short, 0, "at most", required=False),
    )


def _least_bfmi(trace: Trace) -> float | None:
    energy = trace.stats.get("energy")
    if energy is None or not np.isfinite(energy).all() or not np.ptp(energy, axis=1).all():
        return None
    return float(np.min(array_stats.bfmi(energy)))
