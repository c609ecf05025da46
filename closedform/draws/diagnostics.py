"""A diagnostic is data: a kind, a value and a limit. Its words come from its kind."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from closedform.reporting.json import attributes
from closedform.reporting.schema import stored

type Bound = Literal["at most", "at least"]


class Wording(NamedTuple):
    """`failure` is a template, and `spec` the format of the value."""

    label: str
    failure: str
    advice: str
    spec: str = ",.0f"


WORDINGS = {
    "non_finite": Wording(
        "non-finite draws",
        "`{name}` is NaN or infinite in {value} of the {draws} draws.",
        "Look for a division by zero, or the log of a negative, in the model.",
    ),
    "stuck": Wording(
        "stuck chains",
        "`{name}` never moves in {value} of the chains.",
        "Give `initvals` near the posterior, or more `tune`. If the quantity is constant by "
        "design, leave it out.",
    ),
    "constant": Wording(
        "constant elements",
        "{value} of the elements never moved: `{name}`{more}.",
        "That is harmless if it is so by design. If not, see that the sampler updates it.",
    ),
    "copies": Wording(
        "copied draws",
        "The draws of `{name}` are copies: each value comes up {value} times.",
        "Resampled particles and repeated chains are no fresh evidence. Give each chain its own "
        "seed, and move particles after resampling them.",
        ".1f",
    ),
    "lockstep": Wording(
        "chains in lockstep",
        "Two chains of `{name}` move together: their steps have a correlation of {value}.",
        "Give each chain its own seed.",
        ".2f",
    ),
    "missed_mass": Wording(
        "missed mass",
        "The model has another mode near `{name}`, with roughly {value} of the mass, and the "
        "chains do not move freely to it.",
        "No tuning joins distant modes. Rule all but one out, by a prior or an "
        "ordering, or sum over them in the model.",
        ".1g",
    ),
    "unmixed": Wording(
        "R-hat of discrete values",
        "The chains hold different values of the discrete `{name}`, and seldom or never pass "
        "between them.",
        "If labels can be swapped, tell the components apart, by an ordering or by their priors. "
        "If an indicator is stuck, bring its two priors closer, or sum it out of the model.",
        ".3f",
    ),
    "rhat": Wording(
        "R-hat",
        "The chains disagree about `{name}`: its R-hat is {value}, over {limit}.",
        "Run four chains with more `tune` and `draws`. If they still differ, look for several "
        "modes, or for a parameter that the data do not identify.",
        ".3f",
    ),
    "ess_bulk": Wording(
        "bulk ESS",
        "The centre of `{name}` rests on too few effective draws: its bulk ESS is {value}, under "
        "{limit}.",
        "Take more `draws`, or reparameterise to lessen correlations.",
    ),
    "ess_tail": Wording(
        "tail ESS",
        "The interval of `{name}` rests on too few effective draws: its tail ESS is {value}, "
        "under {limit}.",
        "Take more `draws`, or tame heavy tails with a firmer prior or a log scale.",
    ),
    "divergences": Wording(
        "divergences",
        "{value} of the {draws} transitions diverged, so the sampler may have missed part of the "
        "posterior.",
        "Raise `target_accept`, or write a hierarchy in its non-centred form.",
    ),
    "bfmi": Wording(
        "E-BFMI",
        "The lowest E-BFMI of a chain is {value}, under {limit}, so the tails may be poorly "
        "explored.",
        "The sampler crosses energy levels slowly. Try a non-centred form or lighter tails.",
        ".2f",
    ),
    "tree_depth": Wording(
        "draws at the depth limit",
        "{value} of the {draws} draws hit the limit on tree depth.",
        "Trajectories were cut short, which is slow but not wrong. Rescale or decorrelate the "
        "parameters.",
    ),
}


@stored("diagnostic", "kind value limit bound quantity required")
@dataclass(frozen=True)
class Diagnostic:
    """`value` is that of the worst element, `quantity`; it is None if the check was not made.

    `kind` is a key of `WORDINGS`. Only a `required` check bars trust, by failing or by not being
    made.
    """

    kind: str
    value: float | None
    limit: float
    bound: Bound
    quantity: str = ""
    required: bool = True

    @property
    def status(self) -> Literal["passed", "failed", "not made"]:
        if self.value is None:
            return "not made"
        within = self.value <= self.limit if self.bound == "at most" else self.value >= self.limit
        return "passed" if within else "failed"

    @property
    def label(self) -> str:
        return WORDINGS[self.kind].label

    @property
    def advice(self) -> str:
        return WORDINGS[self.kind].advice

    def to_dict(self) -> dict[str, object]:
        return vars(self) | attributes(self, "label status")
