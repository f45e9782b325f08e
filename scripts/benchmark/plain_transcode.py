"""Our transcode with no warp: what the video benchmark subtracts. It starts and stops as the real command does."""

import sys
from pathlib import Path

from fisheyerec.cli.main import lean_process

if __name__ == "__main__":
    with lean_process():
        import fisheyerec.rectification.video_job  # noqa: F401
        from fisheyerec.io.video_encoders import Encoding
        from fisheyerec.io.video_reading import open_video
        from fisheyerec.io.video_writing import transcode

        with open_video(Path(sys.argv[1])) as video:
            transcode(video, Path(sys.argv[2]), video.display.stored, list, Encoding(None, 17, "ultrafast"), print)
