"""Mistakes as sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from closedform.exact.inputs import Floats
from closedform.reporting.text import figures_for
from closedform.verification.mistakes.records import Member, Mistake, Slip, SlipKind

_SLIPS: dict[SlipKind, str] = {
    "variance_for_sd": "the sd that you gave is its square: a variance where the sd belongs",
    "rooted_sd": "the sd that you gave is its square root: the sd was rooted twice",
    "precision_for_sd": "the sd that you gave is one over its square: a precision where the sd "
    "belongs",
    "root_precision_for_sd": "the sd that you gave is its reciprocal: the root of a precision "
    "where the sd belongs",
    "swapped": "{names} are swapped",
    "swapped_with_scale": "{names} and scale are swapped",
    "permuted": "the concentrations are swapped among the categories",
    "off_by_one": "a count is off by one, in {names}",
    "rounded": "the figures are rounded, which tolerance=0.01 allows for",
    "data_miscounted": "the data are {counted}",
    "prior_miscounted": "the prior is {counted}",
    "left_out": "the model's conditional depends on {quoted}, which your function does not take",
    "not_independent": "each element is right alone, but they are not independent given the rest",
    "negated": "the sign is flipped: you gave the negative log evidence",
    "factorials": "the sum of ln y! is left out",
    "covariance_for_inverse": "the data's covariance stands where its inverse belongs",
    "determinant_sign": "the log determinant of the {names} covariance has the wrong sign",
    "determinant_left_out": "the log determinant of the {names} covariance is left out",
    "determinant_not_halved": "the log determinant of the {names} covariance is not halved",
}
_INVERTED = {
    "rate": "its reciprocal: rate and scale are swapped",
    "scale": "its inverse: a scale and its inverse are swapped",
    "covariance": "its inverse: a precision where the covariance belongs",
    "weight": "its inverse: a variance where the precision belongs",
}


def causes(mistakes: Sequence[Mistake], several_claims: bool) -> tuple[str, ...]:
    """Beside other claims, a cause explains the failure of its own alone."""
    return tuple(
        f"For `{mistake.claim}`: {text[0].lower()}{text[1:]}"
        if several_claims and f"`{mistake.claim}[" not in text
        else text
        for mistake in mistakes
        for text in _sentences(mistake)
    )


def _sentences(mistake: Mistake) -> Iterator[str]:
    if mistake.basis == "draws":
        yield _from_draws(mistake)
    elif mistake.basis != "moments" and (mistake.claimed or mistake.refitted):
        yield _from_density(mistake)
    if clauses := [_slip(slip, mistake) for slip in mistake.slips]:
        yield f"This would explain it: {'; or '.join(clauses)}."


def _from_draws(mistake: Mistake) -> str:
    given, right = mistake.claimed, mistake.refitted
    assert given is not None
    if right is None or mistake.element is None:
        return f"No {given.family} with the draws' mean and sd fits them."
    label, at = mistake.element
    values = ", ".join(
        f"{name} {_number(np.ravel(value)[at], np.ravel(right.error[name])[at])}"
        for name, value in right.parameters.items()
    )
    return f"The draws of `{label}` follow about {right.family}({values})."


def _from_density(mistake: Mistake) -> str:
    given, right = (_element_of(member, mistake) for member in (mistake.claimed, mistake.refitted))
    if right is None:
        return f"No {given and given.family} fits the model's density."
    alike = given if given and given.family == right.family else None

    def listed(member: Member, names: Sequence[str]) -> str:
        # What a fit leaves of a mean of exactly 0 is not worth showing.
        values = ((n, member.parameters[n], right.error.get(n, 0) / 1000) for n in names)
        cleaned = ((n, np.where(np.abs(value) < noise, 0.0, value)) for n, value, noise in values)
        return ", ".join(f"{n} {_number(value, _gap(n, alike, right))}" for n, value in cleaned)

    other = f"No {given.family} fits. " if given and not alike else ""
    cut = ", cut off at the edge of the model's support" if mistake.truncated else ""
    wrong = listed(alike, right.differences(alike)) if alike else ""
    posterior = f"{right.family}({listed(right, list(right.parameters))})"
    subject = "conditional there" if mistake.basis == "conditional" else "posterior"
    if mistake.element:
        subject = f"{subject} for `{mistake.element[0]}`"
    return f"{other}The model's {subject} is {posterior}{cut}{wrong and f'; you gave {wrong}'}."


def _element_of(member: Member | None, mistake: Mistake) -> Member | None:
    if member is None or mistake.element is None:
        return member
    at = mistake.element[1]
    return replace(member, parameters={n: np.ravel(v)[at] for n, v in member.parameters.items()})


def _slip(slip: Slip, mistake: Mistake) -> str:
    names = " and ".join(slip.parameters)
    counted = f"counted {slip.times} times" if slip.times else "left out"
    if slip.kind == "inverted":
        return f"the {names} that you gave is {_INVERTED[names]}"
    if slip.kind == "two_pi" and slip.times:
        term = "½ ln 2π" if abs(slip.times) == 1 else f"{abs(slip.times)} × ½ ln 2π"
        return f"a constant of {term} is {'left out' if slip.times > 0 else 'subtracted in excess'}"
    if slip.factor is None:
        quoted = " and ".join(f"`{name}`" for name in slip.parameters)
        return _SLIPS[slip.kind].format(names=names, quoted=quoted, counted=counted)
    return (
        f"the spread is too {'small' if slip.factor > 1 else 'large'} by a constant factor, "
        f"{max(slip.factor, 1 / slip.factor):.{3 if mistake.basis in ('draws', 'moments') else 6}g}"
        + (f", as when data are {counted}" if slip.times else "")
    )


def _number(value: Floats | float, error: Floats | float) -> str:
    """With four figures, or as many more as it takes to show a difference of `error`."""
    size = float(np.max(np.abs(value)))
    digits = figures_for(size, float(np.max(np.abs(error))), least=4)
    # What the fit leaves of an exact zero is not worth showing.
    cleaned = np.where(np.abs(value) < 1e-9 * size, 0.0, value)
    text = np.array2string(cleaned, separator=", ", formatter={"all": lambda x: f"{x:.{digits}g}"})
    return text.replace("\n", "")


def _gap(name: str, given: Member | None, right: Member) -> Floats | float:
    if given and not right.has(name, given.parameters[name]):
        return given.parameters[name] - right.parameters[name]
    # A mean far from zero needs figures down to its spread.
    return 1e5 * right.error[name] if name in right.error else np.inf
