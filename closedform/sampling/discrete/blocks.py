"""Sorting the discrete elements into blocks, each of which can be drawn exactly and at once.

Given all else, a block is a forest: no term holds more than two of its elements, and those two are
parent and child. Labels are then one block, and so are hidden Markov states.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from closedform.draws.layout import Positions
from closedform.exact.inputs import Floats
from closedform.sampling.discrete.space import FEW, Space
from closedform.sampling.discrete.surface import Surface, assign, compiled, height

type Scopes = Mapping[int, Positions]  # the terms that each element is in

_STATES = 6
_HUB = 4  # times the usual number of terms


class Blocks(NamedTuple):
    """Block `b` has the places from `starts[b]` to `starts[b + 1]` of the next three arrays.

    `parents`, which precede their children, and `owners[block, term]` are places within a block,
    or -1. An owner is the later of a term's elements. `sides` is 0 or 1, unlike a parent's.
    """

    starts: Positions
    elements: Positions
    parents: Positions
    sides: Positions
    owners: Positions


@dataclass(eq=False)
class _Forest:
    owners: Positions
    counts: Positions
    elements: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    sides: list[int] = field(default_factory=list)

    @classmethod
    def over(cls, terms: int) -> "_Forest":
        return cls(np.full(terms, -1), np.zeros(terms, np.intp))

    def takes(self, element: int, terms: Positions, few: np.ndarray) -> bool:
        """Add an element, if it is still a forest then. Only those with `few` values are linked."""
        neighbours = set(self.owners[terms].tolist()) - {-1}
        if len(neighbours) > 1 or (self.counts[terms] > 1).any():
            return False
        parent = min(neighbours, default=-1)
        if neighbours and not (few[element] and few[self.elements[parent]]):
            return False
        self.owners[terms] = len(self.elements)
        self.counts[terms] += 1
        self.elements.append(element)
        self.parents.append(parent)
        self.sides.append(1 - self.sides[parent] if neighbours else 0)
        return True


def find_blocks(surface: Surface, space: Space, points: Floats, rng: np.random.Generator) -> Blocks:
    """From the terms that change with each element, at and around `points[point, coordinate]`."""
    scopes, count = _scopes(surface, space, points, rng), len(surface.outputs) - points.shape[1]
    # A hub, such as a switch for the whole model, would cut a chain up if it came first.
    most = _HUB * np.median([len(terms) for terms in scopes.values()])
    hubs_last = tuple(sorted(scopes, key=lambda element: len(scopes[element]) > most))
    orders = dict.fromkeys([tuple(scopes), hubs_last])
    tried = (_forests(order, scopes, count, space.high - space.low < FEW) for order in orders)
    return _joined(max(tried, key=lambda found: max(len(own.elements) for own in found)))


def taken_apart(blocks: Blocks, wrong: np.ndarray) -> Blocks:
    """With a block for each element of those that are `wrong`, which needs no structure."""
    forests: list[_Forest] = []
    terms = blocks.owners.shape[1]
    for block, (first, last) in enumerate(zip(blocks.starts, blocks.starts[1:], strict=False)):
        parts = [own[first:last].tolist() for own in blocks[1:4]]
        whole = _Forest(blocks.owners[block], np.zeros(terms, np.intp), *parts)
        alone = (_Forest(whole.owners, whole.counts, [own], [-1], [0]) for own in parts[0])
        forests += alone if wrong[block] else [whole]
    return _joined(forests)


def _forests(order: Iterable[int], scopes: Scopes, terms: int, few: np.ndarray) -> list[_Forest]:
    forests: list[_Forest] = []
    for element in order:
        # The latest comes first, so that the second of two coupled chains stays together.
        if not any(own.takes(element, scopes[element], few) for own in reversed(forests)):
            forests.append(_Forest.over(terms))
            forests[-1].takes(element, scopes[element], few)
    return forests


def _joined(forests: Sequence[_Forest]) -> Blocks:
    starts = np.cumsum([0, *(len(own.elements) for own in forests)])
    rows = [row for f in forests for row in zip(f.elements, f.parents, f.sides, strict=True)]
    elements, parents, sides = np.array(rows, np.intp).T.copy()
    # An element that is alone has every term, so that none can be missed.
    owners = [own.owners * (len(own.elements) > 1) for own in forests]
    return Blocks(starts, elements, parents, sides, np.array(owners, np.intp))


def _scopes(surface: Surface, space: Space, points: Floats, rng: np.random.Generator) -> Scopes:
    at = space.discrete
    reach = 2 * np.abs(points[0, at]) + FEW
    low, high = np.fmax(space.low[at], -reach), np.fmin(space.high[at], reach)
    high = np.fmax(low, high)
    states = points[np.arange(_STATES + len(points)) % len(points)]
    states[:_STATES, at] = np.floor(rng.uniform(low, high + 1, (_STATES, len(at))))
    return {
        int(element): np.flatnonzero(_changes(surface, states, element, np.array(ends)))
        for element, *ends in zip(at, low, high, strict=True)
    }


@compiled
def _changes(surface: Surface, states: Floats, element: int, ends: Floats) -> np.ndarray:
    """Which terms change, in any of the `states`, as an element goes to either of its `ends`."""
    size = states.shape[1]
    terms = surface.outputs[size:]
    x, before, changed = np.empty(size), np.empty(len(terms)), np.zeros(len(terms), np.bool_)
    for state in states:
        assign(x, state)
        height(surface, x)
        assign(before, terms)
        for value in ends:
            if value != state[element]:
                x[element] = value
                height(surface, x)
                for term in range(len(terms)):
                    changed[term] |= terms[term] != before[term]
    return changed
