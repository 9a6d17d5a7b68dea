"""The checks on numbers that every layer shares."""

import numpy as np
import pytest

from cvloss_ref.options import integer


@pytest.mark.parametrize("value", [3, np.int64(3), np.uint8(3)])
def test_a_whole_number_comes_back_as_a_plain_int(value):
    assert repr(integer("count", value, low=3, high=3)) == "3"


@pytest.mark.parametrize("value", [True, np.True_, 2.0, "2", None, 0, 2049])
def test_anything_else_is_refused_by_name(value):
    with pytest.raises(ValueError, match="count must be a whole number from 1 to 2,048, not"):
        integer("count", value, high=2048)
