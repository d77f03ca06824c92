"""The transpose that MLlib's methods stand on."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

VALUES = np.arange(35.0).reshape(7, 5)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "bool"])
def test_a_transpose_keeps_the_element_type(ac, dtype):
    transpose, values = ac.library("linalg").transpose, VALUES.astype(dtype)
    sent = ac.send(values)
    assert_array_equal(transpose(sent).to_numpy(), values.T, strict=True)
    assert_array_equal(transpose(sent.T).to_numpy(), values, strict=True)
    assert_array_equal(transpose(values[0]).to_numpy(), values[:1], strict=True)
