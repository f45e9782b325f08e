"""Bend a public-domain photo with a known lens, straighten it without that lens, and save both side by side."""

from pathlib import Path

import cv2
from skimage import data

import fisheyerec
from fisheyerec.calibration.api import summarize
from fisheyerec.io.image_writing import write_picture
from fisheyerec.rectification.pictures import side_by_side

OUTPUT = Path("outputs/demo.jpg")
CAPTION = "Our own fisheye rendering of a public-domain SpaceX photo from scikit-image (left), straightened (right)"


def main() -> None:
    photo = cv2.resize(data.rocket(), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    fisheye = fisheyerec.distort(photo, "equidistant:140", fov=142, size=(900, 600))
    lens = fisheyerec.calibrate(fisheye)
    picture = side_by_side(fisheye, fisheyerec.rectify(fisheye, lens))
    cv2.putText(picture.pixels, CAPTION, (12, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 1, cv2.LINE_AA)
    write_picture(OUTPUT, picture)
    print(f"{CAPTION}.\nRendered at 140 degrees; found: {summarize(lens)}\nBefore and after: {OUTPUT.resolve()}")


if __name__ == "__main__":
    main()
