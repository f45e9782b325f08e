import cv2
import numpy as np
import pytest

from fisheyerec import View
from fisheyerec.geometry import maps
from fisheyerec.geometry.views import view_warp
from fisheyerec.rectification.resampler import INTERPOLATIONS, Resampler
from tests.helpers import CIRCULAR, WIDE, smooth_noise


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
@pytest.mark.parametrize(("lens", "view"), [(WIDE, View(fov=150, yaw=50)), (CIRCULAR, View(layout="quad"))])
@pytest.mark.parametrize("channels", [np.s_[..., :], np.s_[..., 0]], ids=["colour", "grey"])
def test_tiles_give_what_the_whole_map_does(monkeypatch, interpolation, lens, view, channels):
    monkeypatch.setattr(maps, "TILE", (96, 48))
    resampler = Resampler(view_warp(lens, view), interpolation)
    resampler.patches, image = [], np.ascontiguousarray(smooth_noise(*lens.size)[channels])
    whole = cv2.remap(image, resampler.dense, None, INTERPOLATIONS[interpolation], borderValue=(200,) * 4)
    streamed, kept = resampler(image, 200), resampler(image, 200)
    assert np.array_equal(streamed, kept)
    assert (np.abs(streamed.astype(int) - whole) > 1).mean() < 2e-4  # a position on a tie may round either way


def test_a_position_that_is_not_a_number_is_blank():
    def locate(pixels):
        return np.where(pixels[..., :1] < 20, np.nan, pixels), np.ones(pixels.shape[:-1], bool)

    dense = maps.Map(locate, 64, 32, (64, 32), exact=True).dense()
    assert (dense[:, :20] == maps.BLANK).all() and (dense[:, 20:] >= 0).all()
