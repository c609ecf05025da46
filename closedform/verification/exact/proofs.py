"""Which exact check each claim gets, and all that they find."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from closedform.claims.claim import Claim, ClaimKind
from closedform.claims.precision import SINGLE
from closedform.draws.health import Drawn
from closedform.verification.checks import DensityCheck
from closedform.verification.design import Design
from closedform.verification.exact.density import EPSILON, covers_model
from closedform.verification.exact.evidence import check_evidence
from closedform.verification.exact.joint import JointCheck
from closedform.verification.exact.records import (
    ExactCheck,
    LogEvidence,
    Obstacle,
    Proof,
    Unchecked,
)

if TYPE_CHECKING:
    from closedform.sampling.density.enumeration import Enumeration
    from closedform.sampling.density.gaussian import Gaussian
    from closedform.sampling.target import Target

_DOUBLE_ERROR, _SINGLE_ERROR = 64 * EPSILON, 4 * SINGLE

MOST_SE = 1.0
"""Of a claimed evidence, in nats. Past it, the error of an estimate's log is far from Normal."""


@dataclass(frozen=True, eq=False)
class Proofs:
    """What the exact checks make of each of the agenda's `claims` and `steps`.

    `joint` are the claims whose density check is made again once there are draws.
    """

    design: Design
    claims: Mapping[Claim, Proof | Obstacle]
    steps: Mapping[str, Proof | Obstacle] = field(default_factory=dict)
    joint: Mapping[Claim, JointCheck] = field(default_factory=dict)
    solved: _Solution | None = None

    @classmethod
    def of(
        cls, design: Design, rng: np.random.Generator, *, alone: bool = False, brief: bool = False
    ) -> Proofs:
        """Unless they are to stand `alone`, draws will help the density check to its points.

        A `brief` search is for one of many random cases, which bring their own variety.
        """
        agenda = design.agenda
        if (target := agenda.target) is None:
            return cls(design, dict.fromkeys(agenda.claims, "no_model"))
        from closedform.verification.exact.conditional import check_steps  # it loads PyMC

        solved, joint = _Solution(target), {}
        claims: dict[Claim, Proof | Obstacle] = {}
        for claim in agenda.claims:
            if not covers_model(claim, target):
                claims[claim] = solved.check(claim, design, rng)
                continue
            check = JointCheck(claim, target, rng, brief)
            if better := solved.instead_of(check, design):
                claims[claim] = better
            else:
                joint[claim] = check
                claims[claim] = check.alone() if alone else check.at_its_own_draws()
        return cls(design, claims, check_steps(agenda.steps, brief, rng), joint, solved)

    def given(self, drawn: Drawn) -> Proofs:
        again = {claim: check.with_draws(drawn) for claim, check in self.joint.items()}
        return replace(self, claims={**self.claims, **again}) if again else self

    def settles(self, claim: Claim) -> bool:
        """Whether its check holds, and is at least as sharp as draws are asked to be."""
        return self._sharp(self._decisive(self.claims[claim]))

    @property
    def evidence_is_open(self) -> bool:
        """Whether it is claimed, and has to be estimated."""
        return self._evidence is not None and not isinstance(self._evidence, Proof)

    @property
    def evidence_is_vague(self) -> bool:
        claim = self.design.agenda.evidence
        return claim is not None and claim.stated.se > max(MOST_SE, self.design.required)

    @property
    def settled(self) -> bool:
        """Every claim is."""
        return all(self._sharp(found) for *_, found in self._named)

    @property
    def settles_steps(self) -> bool:
        """Draws cannot stand in for the check of a conditional."""
        return all(map(self._sharp, self.steps.values()))

    @property
    def evidence_resolution(self) -> float:
        return self._evidence.check.resolution if isinstance(self._evidence, Proof) else np.nan

    @property
    def refuted(self) -> bool:
        return not all(check.holds for check in self.checks)

    @cached_property
    def made(self) -> list[Proof]:
        return [found for *_, found in self._named if isinstance(found, Proof)]

    @property
    def checks(self) -> tuple[ExactCheck, ...]:
        return tuple(proof.check for proof in self.made)

    @property
    def unchecked(self) -> tuple[Unchecked, ...]:
        return tuple(Unchecked(*each) for each in self._named if isinstance(each[2], str))  # type: ignore[arg-type]

    @property
    def blunt(self) -> list[ExactCheck]:
        held = (own for own in self.made if own.check.holds and own.check.kind != "evidence")
        return [proof.check for proof in held if not self._sharp(proof)]

    @property
    def density(self) -> DensityCheck | None:
        made = [
            own.density for own in self.claims.values() if isinstance(own, Proof) and own.density
        ]
        return min(made, key=lambda found: found.holds, default=None)

    @cached_property
    def log_evidence(self) -> LogEvidence | None:
        """If a check has found it on its way, or it is claimed and can be found."""
        target, solved = self.design.agenda.target, self.solved
        if not (target and solved and (target.model.observed_RVs or target.model.potentials)):
            return None
        if (solved.is_found or self.design.agenda.evidence) and (known := solved.log_evidence):
            return known
        for claim in self.joint:
            proof = self.claims[claim]
            density = proof.density if isinstance(proof, Proof) else None
            if density and density.holds and claim.distribution.normalised:
                return LogEvidence(density.constant, proof.check.resolution, "density")  # type: ignore[union-attr]
        return None

    @cached_property
    def _named(self) -> list[tuple[str, ClaimKind, Proof | Obstacle]]:
        named = [(c.name, c.kind, self._decisive(found)) for c, found in self.claims.items()]
        if (evidence := self.design.agenda.evidence) and self._evidence:
            named.append((evidence.name, "evidence", self._evidence))
        named += [(name, "conditional", found) for name, found in self.steps.items()]
        return named

    @cached_property
    def _evidence(self) -> Proof | Obstacle | None:
        if (claim := self.design.agenda.evidence) is None:
            return None
        assert self.solved is not None
        if (known := self.log_evidence) is None:
            unknown = self.density and self.density.holds
            return "not_normalised" if unknown else self.solved.obstacle
        from closedform.verification.mistakes.from_evidence import refit  # it loads PyMC

        check = check_evidence(claim, known, self.design.for_a_reference)
        if check.holds and known.error > self.design.required:
            return "rounding"
        return Proof(
            check, partial(refit, claim, self.solved.target, known.value, check.resolution)
        )

    def _decisive(self, found: Proof | Obstacle) -> Proof | Obstacle:
        """Under a tolerance, a density that differs only informs."""
        differs = (
            isinstance(found, Proof) and found.check.method == "density" and not found.check.holds
        )
        return "tolerance" if differs and self.design.tolerance else found

    def _sharp(self, found: Proof | Obstacle) -> bool:
        if not (isinstance(found, Proof) and found.check.holds):
            return False
        if found.check.kind == "evidence":
            return not self.evidence_is_vague
        return found.check.resolution <= self.design.required


@dataclass(frozen=True, eq=False)
class _Solution:
    """The model's own posterior, found when it is first needed."""

    target: Target

    @cached_property
    def _posterior(self) -> Gaussian | Enumeration | Obstacle:
        from closedform.sampling.density.enumeration import Enumeration
        from closedform.sampling.density.gaussian import Gaussian

        return (Enumeration if self.target.whole.all() else Gaussian).of(self.target)

    @property
    def is_found(self) -> bool:
        return "_posterior" in vars(self)

    @property
    def obstacle(self) -> Obstacle:
        assert isinstance(self._posterior, str)
        return self._posterior

    def check(self, claim: Claim, design: Design, rng: np.random.Generator) -> Proof | Obstacle:
        from closedform.sampling.density.gaussian import Gaussian
        from closedform.verification.exact.enumerated import check_enumerated
        from closedform.verification.exact.gaussian import check_gaussian

        if isinstance(posterior := self._posterior, str):
            only_gaussian = (claim.kind, posterior) == ("predictive", "not_gaussian")
            return "predictive" if only_gaussian else posterior
        if isinstance(posterior, Gaussian):
            return check_gaussian(claim, design.agenda, posterior, design.for_a_reference, rng)
        return check_enumerated(claim, design.agenda, posterior, design.for_a_reference, rng)

    def instead_of(self, joint: JointCheck, design: Design) -> Proof | None:
        """Enumeration leaves no state out, and the Gaussian check can apply a tolerance."""
        enumerable = self.target.whole.all()
        if not (enumerable or design.tolerance):
            return None
        if not isinstance(proof := self.check(joint.claim, design, joint.rng), Proof):
            return None
        informing = None if enumerable else joint.at_its_own_draws()
        return replace(proof, density=informing.density) if isinstance(informing, Proof) else proof

    @property
    def log_evidence(self) -> LogEvidence | None:
        if isinstance(posterior := self._posterior, str):
            return None
        error = posterior.rounding_of_integral(
            _SINGLE_ERROR if self.target.has_single_inputs else _DOUBLE_ERROR
        )
        method = "enumeration" if self.target.whole.all() else "gaussian"
        return LogEvidence(posterior.log_integral, error, method)  # type: ignore[arg-type]
