"""The results of `verify` and `compare`."""

from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from closedform.draws.funnel import Funnel
from closedform.draws.health import Health
from closedform.draws.trace import Trace
from closedform.exact.inputs import Floats
from closedform.reporting.blocks import Page
from closedform.reporting.json import attributes
from closedform.reporting.outcome import (
    Broken,
    ExitStatus,
    Outcome,
    Status,
    Verdict,
    exit_status,
    status_of,
    worst_status,
)
from closedform.reporting.provenance import Replay
from closedform.reporting.schema import stored
from closedform.verification.checks import Check, DensityCheck
from closedform.verification.description.page import describe_pair, describe_result
from closedform.verification.exact.records import ExactCheck, Generated, LogEvidence, Unchecked
from closedform.verification.mistakes.records import Mistake


@stored(
    "result",
    "verdict resolution sd_resolution checks density health replay cdf_resolution reference_error "
    "first_alarms claims quantiles doubts mistakes causes funnel trace name expected description "
    "maths exact unchecked settled log_evidence evidence_resolution generated",
)
@dataclass(frozen=True, eq=False, repr=False)
class Result(Outcome):
    """The verdict on one claim, and the evidence for it.

    `resolution` is the smallest shift of a checked mean, in posterior sd, that this run catches 95
    times in 100, `sd_resolution` the smallest relative error in an sd, and `cdf_resolution` the
    smallest error anywhere in a cdf. They include a reference's own error, but for any
    `reference_error`, in sd, that a stored result lists apart.

    `first_alarms` are the checks that failed on a first set of draws, if that called for a second.
    The other fields are then those of the second.

    `claims` are the names of what was claimed, and `quantiles` holds each claimed marginal at
    `QUANTILE_LEVELS`. `doubts` say why healthy draws gave no verdict. `mistakes` are what would
    make a wrong claim fit, and `causes` say it in words.

    `exact` are the checks against the model's density, and `unchecked` says why a claim has none.
    Where they have `settled` every claim, any draws are only a second opinion. With no draws there
    is no `health`. `evidence_resolution` is that of a claimed evidence, in nats. A `generated`
    result stands for all the random cases of a pair.
    """

    verdict: Verdict
    resolution: float
    sd_resolution: float
    checks: tuple[Check, ...]
    density: DensityCheck | None
    health: Health | None
    replay: Replay
    cdf_resolution: float = np.nan
    reference_error: float = 0.0
    first_alarms: tuple[Check, ...] = ()
    claims: tuple[str, ...] = ()
    quantiles: dict[str, Floats] = field(default_factory=dict)
    doubts: tuple[str, ...] = ()
    mistakes: tuple[Mistake, ...] = ()
    causes: tuple[str, ...] = ()
    funnel: Funnel | None = None
    trace: Trace | None = None
    name: str = ""
    expected: Verdict = "agrees"
    description: str = ""
    maths: str = ""
    exact: tuple[ExactCheck, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    settled: bool = False
    log_evidence: LogEvidence | None = None
    evidence_resolution: float = np.nan
    generated: Generated | None = None

    @property
    def rests_on(self) -> tuple[str, ...]:
        """The methods of the checks that decide."""
        methods: list[str] = [check.method for check in self.exact]
        methods += ["density"] * bool(self.density and not (self.exact or self.tolerance))
        deciding = any(check.limit is not None for check in self.checks) and not self.settled
        return tuple(dict.fromkeys(methods + ["monte_carlo"] * deciding))

    @property
    def status(self) -> Status:
        return status_of(self.verdict, self.expected)

    @property
    def false_alarm(self) -> float:
        return self.options["false_alarm"]

    @property
    def tolerance(self) -> float:
        return self.options["tolerance"]

    @property
    def sampler(self) -> str | None:
        """None for draws made elsewhere."""
        return self.options.get("sampler")

    @cached_property
    def draws(self) -> xr.DataTree:
        """The draws, as ArviZ takes them."""
        if self.trace is None:
            raise ValueError(
                f"this result was {'kept without its' if self.health else 'made with no'} draws"
            )
        return self.trace.to_datatree()

    def to_xarray(self) -> xr.Dataset:
        """The checks, by quantity and statistic, with the verdict in the attributes."""
        table = pd.DataFrame(map(asdict, self.checks), columns=[f.name for f in fields(Check)])
        table = table.drop_duplicates(["quantity", "statistic"]).astype({"limit": float})
        checks = table.drop(columns="kind").set_index(["quantity", "statistic"]).to_xarray()
        kept = "name verdict expected resolution sd_resolution seed tolerance"
        return checks.assign_attrs(attributes(self, kept))

    def findings(self) -> dict[str, Any]:
        own = attributes(
            self,
            "name verdict expected resolution sd_resolution cdf_resolution false_alarm tolerance "
            "doubts causes mistakes funnel density checks first_alarms rests_on exact "
            "unchecked log_evidence evidence_resolution generated",
        )
        size, diagnostics = (self.health.size, self.health.diagnostics) if self.health else (0, ())
        return own | {"draws": size, "diagnostics": diagnostics}

    def describe(self) -> Page:
        return describe_result(self)


@stored("pair", "name cases")
@dataclass(frozen=True, eq=False, repr=False)
class PairResult(Outcome):
    """A result for each case of a pair. In a batch, one that raised is `Broken` instead."""

    name: str
    cases: tuple[Result | Broken, ...]

    def __post_init__(self) -> None:
        if not self.cases:
            raise ValueError(f"{self.name!r} has no cases, and so no verdict")

    @property
    def results(self) -> tuple[Result, ...]:
        return tuple(case for case in self.cases if isinstance(case, Result))

    @property
    def verdict(self) -> Verdict:
        """One disagreement refutes the claim; agreement takes every case."""
        verdicts = {case.verdict if isinstance(case, Result) else None for case in self.cases}
        if "disagrees" in verdicts:
            return "disagrees"
        return "agrees" if verdicts == {"agrees"} else "inconclusive"

    @property
    def status(self) -> Status:
        return worst_status(case.status for case in self.cases)

    @property
    def exit_status(self) -> ExitStatus:
        return exit_status(self.cases)

    @property
    def replay(self) -> Replay:
        return (self.results or self.cases)[0].replay

    @property
    def resolution(self) -> float:
        return float(np.fmax.reduce([np.nan, *(result.resolution for result in self.results)]))

    @property
    def checks(self) -> tuple[Check, ...]:
        return tuple(check for result in self.results for check in result.checks)

    def to_xarray(self) -> xr.Dataset:
        """The checks, by case, quantity and statistic."""
        cases = [
            result.to_xarray().assign(verdict=result.verdict).expand_dims(case=[result.name])
            for result in self.results
        ]
        joined = (
            xr.concat(cases, "case", join="outer", combine_attrs="drop") if cases else xr.Dataset()
        )
        return joined.assign_attrs(name=self.name, verdict=self.verdict)

    def findings(self) -> dict[str, Any]:
        return attributes(self, "name verdict resolution") | {"results": self.cases}

    def describe(self) -> Page:
        return describe_pair(self)
