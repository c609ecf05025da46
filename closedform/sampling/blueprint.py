"""Recognising a model as it was written, before any time is spent on its log density.

Only the plainest models are recognised so: those whose densities follow from their graphs alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pymc.model.core import BaseModel
from pytensor.graph.basic import Constant, equal_computations
from pytensor.graph.traversal import ancestors, graph_inputs
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType

from closedform.sampling import graphs
from closedform.sampling.graphs import Variable


@dataclass(frozen=True, eq=False)
class Blueprint:
    """A model's `graph` of random variables, with its generators and data as the `leaves`."""

    graph: list[Variable]
    leaves: list[Variable]
    outline: tuple[Any, ...]

    @classmethod
    def of(cls, model: BaseModel, recorded: Sequence[Variable]) -> "Blueprint | None":
        transforms = [model.rvs_to_transforms[rv] for rv in model.free_RVs]
        observed = [model.rvs_to_values[rv] for rv in model.observed_RVs]
        parts = model.free_RVs, model.observed_RVs, observed, model.potentials, recorded
        graph = [variable for part in parts for variable in part]
        random = {variable for variable in ancestors(graph) if graphs.is_random(variable)}
        if (
            any(value is not None for value in model.rvs_to_initial_values.values())
            or not all(own is None or _has_no_state(own) for own in transforms)
            or not all(
                isinstance(rv.owner.op, RandomVariable) for rv in [*random, *model.basic_RVs]
            )
        ):
            return None
        generators = (leaf for leaf in graph_inputs(graph) if isinstance(leaf.type, RandomType))
        graph = graphs.substitute(graph, {leaf: leaf.type() for leaf in generators})
        if (mark := graphs.fingerprint(graph)) is None:
            return None
        leaves = [leaf for leaf in graph_inputs(graph) if not isinstance(leaf, Constant)]
        kinds = (*map(type, transforms), *(variable.type for variable in (*leaves, *graph)))
        return cls(graph, leaves, (mark, tuple(map(len, parts)), kinds, model.check_bounds))

    @property
    def data(self) -> list[Variable]:
        return [leaf for leaf in self.leaves if graphs.is_data(leaf)]

    def matches(self, other: "Blueprint") -> bool:
        return self.outline == other.outline and equal_computations(
            self.graph, other.graph, self.leaves, other.leaves
        )


def _has_no_state(transform: object) -> bool:
    return type(transform).__module__.startswith("pymc.") and set(vars(transform)) <= {"__doc__"}
