"""A Gibbs update of one block, by forward filtering and backward sampling, with a Metropolis test.

Each element takes one of a pool of values: all that it has, or else an even grid that holds its
present value at a random place (Neal, 2003, "Markov chain sampling for non-linear state space
models using embedded hidden Markov models"). A term holds one element of each side at most, so one
evaluation of the model, with a value for each side, fills in a cell of every element's table.
"""

import numpy as np

from closedform.draws.layout import Positions
from closedform.exact.inputs import Floats
from closedform.sampling.discrete.blocks import Blocks
from closedform.sampling.discrete.space import Scales, Space, has_few_values, is_within, stride
from closedform.sampling.discrete.surface import Surface, accepts, assign, compiled, height, pick


@compiled
def update_block(
    surface: Surface,
    space: Space,
    scales: Scales,
    blocks: Blocks,
    block: int,
    x: Floats,
    logp: float,
    rng: np.random.Generator,
) -> tuple[float, bool]:
    """The new log density, and whether the draw was refused, as it is only if a table is wrong."""
    span = slice(blocks.starts[block], blocks.starts[block + 1])
    elements, parents, sides = blocks.elements[span], blocks.parents[span], blocks.sides[span]
    pools, old = _pools(space, scales, elements, x, rng)
    tables = _tables(surface, space, elements, sides, blocks.owners[block], pools, x)
    new = _draw(tables, parents, rng)
    proposal, gain, moved = x.copy(), 0.0, False
    for place, parent in enumerate(parents):
        if new[place] < 0:
            return logp, True
        moved |= new[place] != old[place]
        proposal[elements[place]] = pools[place, new[place]]
        gain += tables[place, new[parent] if parent >= 0 else 0, new[place]]
        gain -= tables[place, old[parent] if parent >= 0 else 0, old[place]]
    if not moved:
        return logp, False
    proposed = height(surface, proposal)
    if not accepts(proposed - logp - gain, rng):
        return logp, True
    assign(x, proposal)
    return proposed, False


@compiled
def _pools(
    space: Space, scales: Scales, elements: Positions, x: Floats, rng: np.random.Generator
) -> tuple[Floats, Positions]:
    """`[place, choice]`, with NaN for no value, and the choice that each element now has."""
    width = 1
    for element in elements:
        width = max(width, space.pool[element])
    pools, now = np.empty((len(elements), width)), np.empty(len(elements), np.intp)
    for place, element in enumerate(elements):
        if has_few_values(space, element):
            step, now[place] = 1.0, int(x[element] - space.low[element])
        else:
            step, now[place] = stride(space, scales, element, rng), pick(space.pool[element], rng)
        for choice in range(width):
            value = x[element] + step * (choice - now[place])
            possible = choice < space.pool[element] and is_within(space, element, value)
            pools[place, choice] = value if possible else np.nan
    return pools, now


@compiled
def _tables(
    surface: Surface,
    space: Space,
    elements: Positions,
    sides: Positions,
    owners: Positions,
    pools: Floats,
    x: Floats,
) -> Floats:
    """`[place, its parent's choice, its own]`: the sum of the terms that an element owns."""
    count, width = pools.shape
    widths, anchors = np.ones(2, np.intp), np.empty(count)
    for place in range(count):
        widths[sides[place]] = max(widths[sides[place]], space.pool[elements[place]])
        # What stands in for no value must not depend on the present one.
        for value in pools[place]:
            if not np.isnan(value):
                anchors[place] = value
    tables = np.full((count, width if widths[1] > 1 else 1, width), -np.inf)
    trial, sums, terms = x.copy(), np.empty(count), surface.outputs[len(x) :]
    for even in range(widths[0]):
        for odd in range(widths[1]):
            for place in range(count):
                value = pools[place, odd if sides[place] else even]
                trial[elements[place]] = anchors[place] if np.isnan(value) else value
                sums[place] = -np.inf if np.isnan(value) else 0.0
            height(surface, trial)
            for term, owner in enumerate(owners):
                if owner >= 0:
                    sums[owner] += terms[term]
            for place in range(count):
                own, other = (odd, even) if sides[place] else (even, odd)
                tables[place, min(other, tables.shape[1] - 1), own] = sums[place]
    return tables


@compiled
def _draw(tables: Floats, parents: Positions, rng: np.random.Generator) -> Positions:
    """A choice for each place, or -1 where none has any mass."""
    count, rows, width = tables.shape
    below, chances = np.zeros((count, width)), np.empty(tables.shape)
    for place in range(count - 1, -1, -1):
        parent = parents[place]
        for row in range(rows if parent >= 0 else 1):
            top, total = -np.inf, 0.0
            for own in range(width):
                top = max(top, tables[place, row, own] + below[place, own])
            for own in range(width):
                if top > -np.inf:
                    total += np.exp(tables[place, row, own] + below[place, own] - top)
                chances[place, row, own] = total
            if parent >= 0:
                below[parent, row] += top + np.log(total)
    choices = np.full(count, -1, np.intp)
    for place, parent in enumerate(parents):
        row = max(choices[parent], 0) if parent >= 0 else 0
        level = rng.random() * chances[place, row, width - 1]
        for own in range(width - 1, -1, -1):
            if level < chances[place, row, own]:
                choices[place] = own
    return choices
