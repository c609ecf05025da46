"""All the quantities that a run tests: those that were ranked, and their products with the data."""

from collections.abc import Iterator

import numpy as np

from closedform.checks.calibration.prediction import turned_by_data
from closedform.checks.calibration.ranks import Quantity
from closedform.checks.calibration.tally import Tally
from closedform.checks.layout import Floats

_MOST_PRODUCTS = 4096


def with_products(tally: Tally) -> Iterator[tuple[Quantity, Floats, Floats]]:
    """Each quantity with its places, and with the places of the parameter that it is made from.

    A function of the data is fixed within a replicate, so its product with a parameter ranks as the
    parameter does, or in reverse where it is negative. A model that ignores data fails only these.
    """
    ranked, places = tally.ranked, tally.places
    yield from zip(tally.quantities, places.T, places.T, strict=True)
    chosen = [i for i, quantity in enumerate(tally.quantities) if quantity.kind == "parameter"]
    names, places = [tally.quantities[i].name for i in chosen], places[:, chosen]
    # Sorted, because the order in which replicates finished must not matter.
    blocks = (tally.features[name][ranked] for name in sorted(tally.features))
    factors = {"data": turned_by_data(places, blocks)}
    for summary in sorted(tally.summaries, reverse=True)[: _MOST_PRODUCTS // len(chosen)]:
        if (low := _below_centre(tally.summaries[summary][ranked, 0])) is not None:
            factors[summary] = np.where(low[:, None], 1 - places, places)
    for factor, turned in factors.items():
        for name, column, own in zip(names, turned.T, places.T, strict=True):
            yield Quantity(f"{name} × {factor}", "product", name), column, own


def _below_centre(values: Floats) -> np.ndarray | None:
    """None if the values do not vary."""
    values = np.nan_to_num(values)
    low = values < np.median(values)
    low = low if low.any() else values <= np.median(values)
    return None if low.all() else low
