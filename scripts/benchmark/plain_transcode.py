"""Our transcode with no warp: what the video benchmark subtracts."""

import sys
from pathlib import Path

import fisheyerec.rectification.video_job  # noqa: F401  (the same start-up as the real command)
from fisheyerec.io.video_encoders import Encoding
from fisheyerec.io.video_reading import open_video
from fisheyerec.io.video_writing import transcode

if __name__ == "__main__":
    with open_video(Path(sys.argv[1])) as video:
        transcode(video, Path(sys.argv[2]), video.display.stored, list, Encoding(None, 17, "ultrafast"), print)
