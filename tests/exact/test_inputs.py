import numpy as np
import pandas as pd
import pytest
import xarray as xr

from closedform.exact import inputs


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        (inputs.finite, [-1e308, 0, 3], [np.nan, np.inf, -np.inf, None, "a", 1j, 10**400]),
        (inputs.positive, [5e-324, 2], [0, -1, np.nan, np.inf]),
        (inputs.non_negative, [0, 2], [-1e-300, np.inf]),
        (inputs.probability, [0, 1], [-0.1, 1.1]),
        (inputs.fraction, [1e-9, 1], [0, 1 + 1e-15]),
        (inputs.open_fraction, [0.5], [0, 1]),
        (inputs.observations, [np.nan, 1], [np.inf, np.datetime64("2020")]),
    ],
)
def test_checks_treat_numbers_and_arrays_alike(check, good, bad):
    np.testing.assert_array_equal(check("x", good), [check("x", value) for value in good])
    for value in bad:
        for given in (value, [value]):
            with pytest.raises(ValueError, match=r"^width must be"):
                check("width", given)


def test_a_refusal_points_at_the_entry():
    with pytest.raises(ValueError, match=r"got -2 at index \(1, 0\)"):
        inputs.positive("sd", [[1, 1], [-2, 1]])


@pytest.mark.parametrize(
    "data", [np.ma.array([1, 99], mask=[False, True]), pd.Series([1, None], dtype="Int64")]
)
def test_masked_entries_are_missing(data):
    np.testing.assert_array_equal(inputs.observations("y", data), [1, np.nan])


@pytest.mark.parametrize("value", [0, 2.5, np.nan, np.inf, "3", [3], None])
def test_whole_refuses(value):
    with pytest.raises(ValueError, match="window must be a whole number"):
        inputs.whole("window", value)


def test_labels_follow_the_values_with_or_without_time():
    frame = pd.DataFrame(np.zeros((3, 2)), index=[5, 6, 7], columns=["a", "b"])
    pd.testing.assert_frame_equal(inputs.labelled(np.ones((3, 2)), frame), frame + 1)
    assert inputs.labelled(np.array([1.0, 2.0]), frame).to_dict() == {"a": 1, "b": 2}
    array = xr.DataArray(frame, dims=["day", "fund"])
    xr.testing.assert_equal(inputs.labelled(np.ones((3, 2)), array), array + 1)
    xr.testing.assert_equal(inputs.labelled(np.zeros(2), array), array.sum("day"))


def test_labels_in_another_order_are_refused():
    means = pd.Series({"a": 1.0, "b": 2.0})
    inputs.require_same_order(means=means, sds=means * 2)
    with pytest.raises(ValueError, match="sds must have its labels in the order of means"):
        inputs.require_same_order(means=means, sds=means[::-1])
