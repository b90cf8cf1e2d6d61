"""Arrays pickle by value, and a pickle of format 1 opens for ever."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dpx.tensor as xp

HOST = np.arange(12, dtype=np.int32).reshape(3, 4)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_views_come_back_as_their_values(protocol):
    x = xp.asarray(HOST, usm_type="shared")
    for key in [np.s_[...], np.s_[::-1, 1::2], np.s_[1, 2, ...], np.s_[:0]]:
        for view, expected in [(x[key], HOST[key]), (x[key].T, HOST[key].T)]:
            back = pickle.loads(pickle.dumps(view, protocol))
            assert_array_equal(xp.asnumpy(back), expected, strict=True)
            assert (back.usm_type, back.device) == ("shared", x.device)


def test_elements_travel_out_of_band_as_a_snapshot():
    x, buffers = xp.ones(100_000, xp.int32), []
    header = pickle.dumps(x, 5, buffer_callback=buffers.append)
    x[...] = 2
    assert len(header) < 200 and [b.raw().nbytes for b in buffers] == [x.nbytes]
    back = pickle.loads(header, buffers=[bytes(buffers[0])])
    assert back.flags.writable and (xp.asnumpy(back) == 1).all()


def test_the_stored_pickle_of_format_1_opens():
    stored = Path(__file__).parents[1] / "data" / "arrays-format-1.pickle"
    arrays = pickle.loads(stored.read_bytes())
    assert_array_equal(xp.asnumpy(arrays["matrix"]), HOST, strict=True)
    assert_array_equal(xp.asnumpy(arrays["fortran"]), HOST.T.astype(np.float16), strict=True)
    assert arrays["fortran"].flags.fnc and arrays["fortran"].usm_type == "shared"
    assert (arrays["number"].dtype, arrays["number"].item()) == (xp.complex64, 1 - 2j)
    assert (arrays["empty"].dtype, arrays["empty"].shape) == (xp.bool, (2, 0))


def test_an_absent_device_falls_back_and_other_faults_are_refused():
    restore, (version, *fields, _, data) = xp.asarray(HOST).__reduce__()
    assert restore(version, *fields, "level_zero:gpu:99", data).device == xp.Device()
    with pytest.raises(ValueError, match="upgrade dpx"):
        restore(2, "anything")
    with pytest.raises(ValueError):
        restore(version, *fields, None, data[:-4])
