"""Straighten a circular fisheye picture without being told its lens, and save both side by side.

The input is not a photograph. It is our rendering of a CC0 panorama from Poly Haven, which is in the shipped
network's training set, so it shows what the product does and not how accurate it is.
"""

from pathlib import Path

import cv2
import numpy as np

import fisheyerec
from fisheyerec.calibration.api import summarize
from fisheyerec.io.image_reading import read_picture
from fisheyerec.io.image_writing import write_picture
from fisheyerec.io.picture import Picture
from fisheyerec.rectification.pictures import side_by_side

INPUT = Path(__file__).parents[1] / "docs" / "images" / "demo_fisheye.jpg"
OUTPUT = Path("outputs/demo.jpg")
RENDERED_DEG = 185
CAPTION = "Left: our fisheye rendering of a training panorama (Poly Haven, CC0). Right: straightened, lens unknown."
CAPTION_HEIGHT = 40


def captioned(pixels: np.ndarray) -> Picture:
    bar = np.full((CAPTION_HEIGHT, pixels.shape[1], 3), 24, np.uint8)
    cv2.putText(bar, CAPTION, (14, 27), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (230, 230, 230), 1, cv2.LINE_AA)
    return Picture(np.vstack([pixels, bar]), "RGB")


def main() -> None:
    fisheye = read_picture(INPUT).rgb()
    lens = fisheyerec.calibrate(fisheye)
    straight = fisheyerec.rectify(fisheye, lens, upright=True, fov=125, size=(1050, 700))
    write_picture(OUTPUT, captioned(side_by_side(fisheye, straight).pixels), quality=88)
    print(CAPTION)
    print(f"Rendered at {RENDERED_DEG} degrees across the image circle; found: {summarize(lens)}")
    print(f"Before and after: {OUTPUT.resolve()}")
    print(f"To aim the view yourself: fisheyerec serve {INPUT}")


if __name__ == "__main__":
    main()
