"""The best value of one parameter."""

from collections.abc import Callable

import numpy as np

from closedform.exact.inputs import Floats


def maximise(score: Callable[[float], float], grid: Floats) -> float:
    """Scan `grid`, since there may be several peaks, then refine around its best point.

    An end of the grid is returned exactly unless some other point beats it by more than rounding.
    """
    from scipy.optimize import minimize_scalar

    scores = [score(point) for point in grid]
    best = int(np.argmax(scores))
    low, high = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    refined = minimize_scalar(
        lambda point: -score(point), bounds=(low, high), options={"xatol": 1e-7 * (high - low)}
    )
    gain = -refined.fun - scores[best]
    return float(refined.x if gain > 1e-13 * abs(scores[best]) else grid[best])
