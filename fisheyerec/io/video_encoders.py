"""Choosing an encoder that the output can hold, and setting it up to keep what the source had."""

import struct
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import av
from av import VideoFormat, VideoFrame
from av.container import OutputContainer
from av.video.stream import VideoStream

from fisheyerec.errors import FisheyeError
from fisheyerec.io.containers import fraction, trial_file
from fisheyerec.io.video_reading import Video

ENCODERS = {"h264": "libx264", "hevc": "libx265", "h265": "libx265", "av1": "libsvtav1", "vp9": "libvpx-vp9"}
ENCODERS |= {"vp8": "libvpx", "prores": "prores_ks", "dnxhr": "dnxhd"}
STAND_INS = ("libx264", "libx265", "libvpx-vp9", "prores_ks", "ffv1", "mpeg2video", "mpeg4")
NOT_WORTH_KEEPING = {"gif", "h263", "h261", "flv1", "cinepak", "msvideo1", "svq1", "rpza", "smc", "dvvideo", "amv"}
# These muxers take any codec without complaint.
HELD_VIDEO = {
    "rtsp": {"h264", "hevc"},
    "mpegts": {"h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4"},
    "mpeg": {"h264", "mpeg1video", "mpeg2video", "mpeg4"},
    "avi": {"h264", "mpeg4", "mjpeg", "mpeg2video", "ffv1", "huffyuv", "utvideo", "rawvideo", "msmpeg4v3", "png"},
}
CLEAN_CRF = {"libx264": 17, "libx264rgb": 17, "libx265": 18, "libsvtav1": 20, "libvpx-vp9": 18, "libvpx": 6}
LIVE_OPTIONS = {name: {"preset": "veryfast", "tune": "zerolatency"} for name in ("libx264", "libx265")}
LIVE_OPTIONS |= {name: {"deadline": "realtime", "cpu-used": "8"} for name in ("libvpx", "libvpx-vp9")}
LIVE_KEYFRAME_SECONDS = 2
QUANTISED = ("mjpeg", "mpeg4", "mpeg2video", "mpeg1video")
PRORES_TAGS = ("apco", "apcs", "apcn", "apch", "ap4h", "ap4x")  # in the order of their profiles
COLOUR_TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")
LIMITED_RANGE, FULL_RANGE = 1, 2
RGB_MATRIX, BT709_MATRIX, BT601_MATRIX = 0, 1, 5
UNCARRIED = {"DOVI_METADATA": "Dolby Vision", "DYNAMIC_HDR_PLUS": "HDR10+", "A53_CC": "closed captions"}


@dataclass(frozen=True)
class Encoding:
    """How to encode, and which part. Times are seconds from the first frame."""

    codec: str | None = None
    crf: float | None = None
    preset: str | None = None
    start: float = 0
    end: float | None = None
    live: bool = False  # it must keep up, and a viewer may join at any time

    def __post_init__(self) -> None:
        if not 0 <= self.start < (float("inf") if self.end is None else self.end):
            raise FisheyeError("the start must be zero or later, and before the end")


@dataclass(frozen=True)
class Encoder:
    name: str
    video: Video
    size: tuple[int, int]
    encoding: Encoding

    @property
    def format(self) -> VideoFormat:
        """The source's pixel format, or the encoder's nearest to it."""
        source = self.video.first.format
        offered = [one for one in av.Codec(self.name, "w").video_formats or [source] if one.components]
        if self.name == "mjpeg":  # the standard has only the full range
            offered = [one for one in offered if one.name.startswith("yuvj")] or offered

        def distance(format: VideoFormat) -> tuple[object, ...]:
            sampling = format.chroma_width(4), format.chroma_height(4)
            return (
                format.name != source.name,
                has_alpha(format) != has_alpha(source),
                max(bits(source) - bits(format), 0),
                bits(format),
                (format.is_rgb, len(format.components)) != (source.is_rgb, len(source.components)),
                sampling != (source.chroma_width(4), source.chroma_height(4)),
                not format.is_planar,
            )

        return min(offered, key=distance)

    def losses(self) -> list[str]:
        """Name what the source has and this encoder cannot keep."""
        source, format, first = self.video.first.format, self.format, self.video.first
        found = {
            f"bit depth ({bits(source)} to {bits(format)})": bits(format) < bits(source),
            "transparency": has_alpha(source) and not has_alpha(format),
            "HDR mastering metadata": bool(_hdr_options("libx265", first)) and not _hdr_options(self.name, first),
        }
        return [name for name, lost in found.items() if lost]

    def add_to(self, output: OutputContainer) -> VideoStream:
        video, source = self.video, self.video.stream
        stream = output.add_stream(self.name, video.rate)
        context = stream.codec_context
        context.width, context.height = self.size
        context.pix_fmt, context.thread_type = self.format.name, "AUTO"
        context.time_base = stream.time_base = self._time_base(output.format.name)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of the change that is wanted here
            context.sample_aspect_ratio = stream.sample_aspect_ratio = video.display.pixel_aspect
        context.chroma_sample_location = video.first.chroma_location
        for tag, value in self._colour_tags().items():
            setattr(context, tag, value)
        if video.display.matrix:
            stream.set_display_matrix(video.display.matrix)
        if context.codec.canonical_name == "hevc" and output.format.name in ("mp4", "mov", "ipod"):
            context.codec_tag = "hvc1"  # what cameras write, and all that QuickTime plays
        if output.format.name == "avi":
            context.max_b_frames = 0  # AVI stores no presentation times
        if self.encoding.live:
            context.gop_size = round(LIVE_KEYFRAME_SECONDS * video.rate)
        if self.name in QUANTISED:
            context.qmin = context.qmax = 2
        generous = int(0.5 * context.width * context.height * video.rate)
        context.bit_rate = 0 if self.name in (*CLEAN_CRF, "dnxhd") and self.name != "libvpx" else generous
        stale = ("encoder", "duration", "alpha_mode", "spherical-video")
        stream.metadata.update({key: value for key, value in source.metadata.items() if key.lower() not in stale})
        context.options = self._options({option.name for option in context.supported_options.private})
        return stream

    def convert(self, frame: VideoFrame, format: VideoFormat) -> VideoFrame:
        """Return `frame` in the encoder's `format`, with the colours that its tags promise."""
        if frame.format.name == format.name:
            return frame
        tags = self._colour_tags()
        matrix = {"dst_colorspace": "ITU709"} if frame.format.is_rgb and not format.is_rgb else {}
        source_range = FULL_RANGE if is_full_range(frame) else LIMITED_RANGE
        return frame.reformat(
            format=format, src_color_range=source_range, dst_color_range=tags["color_range"], **matrix
        )

    def _colour_tags(self) -> dict[str, int]:
        first, format = self.video.first, self.format
        tags = {tag: getattr(first, tag) for tag in COLOUR_TAGS}
        if format.name == first.format.name:
            return tags
        if first.format.is_rgb != format.is_rgb:
            tags["colorspace"] = RGB_MATRIX if format.is_rgb else BT709_MATRIX
        full = format.is_rgb or format.name.startswith("yuvj")
        tags["color_range"] = FULL_RANGE if full else LIMITED_RANGE
        return tags

    def _time_base(self, muxer: str) -> Fraction:
        source = fraction(self.video.stream.time_base)
        if muxer == "avi" or self.name in ("mpeg1video", "mpeg2video"):  # their ticks are frames
            return 1 / self.video.rate
        return Fraction(1, 60000) if self.name == "mpeg4" and source.denominator > 65535 else source

    def _options(self, known: set[str]) -> dict[str, str]:
        name, asked, source = self.name, self.encoding, self.video.stream.codec_context
        crf = CLEAN_CRF.get(name) if asked.crf is None else asked.crf
        options = ({} if crf is None else {"crf": f"{crf:g}"}) | ({"preset": asked.preset} if asked.preset else {})
        if unknown := options.keys() - known:
            raise ValueError(f"it has no {' or '.join(sorted(unknown))} setting")
        options = (LIVE_OPTIONS.get(name, {}) if asked.live else {}) | options | _hdr_options(name, self.video.first)
        if name == "libx265":
            options["x265-params"] = ":".join(filter(None, ["log-level=none", options.get("x265-params")]))
        elif name == "prores_ks" and source.name == "prores" and source.codec_tag in PRORES_TAGS:
            options["profile"] = str(PRORES_TAGS.index(source.codec_tag))
        elif name == "dnxhd":  # only the HR profiles take any size
            stated = (source.profile or "").lower().replace(" ", "_")
            by_format = (
                "dnxhr_hq" if bits(self.format) == 8 else "dnxhr_hqx" if "422" in self.format.name else "dnxhr_444"
            )
            options["profile"] = stated if stated.startswith("dnxhr") else by_format
        elif name == "libvpx" and has_alpha(self.format):
            options["auto-alt-ref"] = "0"
        return options

    def refusal(self, muxer: str) -> str | None:
        """Start a file in memory, and return why that fails, if it does."""
        if muxer in HELD_VIDEO and av.Codec(self.name, "w").canonical_name not in HELD_VIDEO[muxer]:
            return "no player would read it there"
        try:
            with trial_file(muxer) as trial:
                self.add_to(trial)
                trial.start_encoding()
        except av.FFmpegError as error:
            return str(error.strerror)
        except ValueError as error:
            return str(error)
        return None


def choose_encoder(video: Video, size: tuple[int, int], encoding: Encoding, muxer: str, path: object) -> Encoder:
    """Return the encoder that was asked for; else the source's; else the first stand-in that loses least."""
    if encoding.codec is not None:
        encoder = Encoder(ENCODERS.get(encoding.codec, encoding.codec), video, size, encoding)
        if not _exists(encoder.name):
            raise FisheyeError(f"{path}: FFmpeg has no video encoder called {encoding.codec}")
        candidates = [encoder]
    else:
        candidates = list(_default_encoders(video, size, encoding))
    for encoder in candidates:
        reason = encoder.refusal(muxer)
        if reason is None:
            return encoder
        if replace(encoder, encoding=Encoding(live=encoding.live)).refusal(muxer) is None:
            raise FisheyeError(f"{path}: the {encoder.name} encoder refuses these settings ({reason})")
    tried = candidates[0].name if encoding.codec else "any encoder"
    raise FisheyeError(f"{path}: {size[0]}x{size[1]} video cannot be written to this file type with {tried} ({reason})")


def changes(encoder: Encoder) -> Iterator[str]:
    """Say how the video that `encoder` writes differs from its source, other than by request."""
    source, written = encoder.video.stream.codec_context.codec, av.Codec(encoder.name, "w")
    if encoder.encoding.codec is None and written.id != source.id:
        yield f"its {source.canonical_name} video is written as {written.canonical_name}"
    dynamic = [name for kind, name in UNCARRIED.items() if encoder.video.first.side_data.get(kind)]
    if lost := encoder.losses() + dynamic:
        yield f"{written.canonical_name} is written without its {', '.join(lost)}"


def bits(format: VideoFormat) -> int:
    return max(format.components[0].bits, 8)


def has_alpha(format: VideoFormat) -> bool:
    return any(component.is_alpha for component in format.components) and format.name != "pal8"


def is_full_range(frame: VideoFrame) -> bool:
    if frame.format.is_rgb or frame.format.name.startswith("yuvj"):
        return True
    return (
        frame.color_range != LIMITED_RANGE if frame.format.name.startswith("gray") else frame.color_range == FULL_RANGE
    )


def _default_encoders(video: Video, size: tuple[int, int], encoding: Encoding) -> Iterator[Encoder]:
    name = video.stream.codec_context.codec.canonical_name
    own = "libx264rgb" if name == "h264" and video.first.format.is_rgb else ENCODERS.get(name, name)
    if name not in NOT_WORTH_KEEPING and _exists(own):
        yield Encoder(own, video, size, encoding)
    stand_ins = (Encoder(name, video, size, encoding) for name in STAND_INS if name != own and _exists(name))
    yield from sorted(stand_ins, key=lambda encoder: len(encoder.losses()))


def _exists(name: str) -> bool:
    try:
        return bool(av.Codec(name, "w").type == "video")
    except ValueError:
        return False


def _hdr_options(encoder: str, frame: VideoFrame) -> dict[str, str]:
    """Return the options that give the mastering display and the light levels to an encoder that takes them."""
    names = {
        "libx265": ("x265-params", "master-display", "max-cll"),
        "libx264": ("x264-params", "mastering-display", "cll"),
        "libsvtav1": ("svtav1-params", "mastering-display", "content-light"),
    }
    if encoder not in names:
        return {}
    (option, display_key, light_key), settings = names[encoder], []
    if display := frame.side_data.get("MASTERING_DISPLAY_METADATA"):
        # Ten fractions: x and y of red, green, blue and white, then the least and the most luminance.
        numbers = struct.unpack_from("20i", bytes(display))
        *colours, least, most = (top / (bottom or 1) for top, bottom in zip(numbers[::2], numbers[1::2], strict=True))
        units, digits = ((1, 1), 5) if encoder == "libsvtav1" else ((50000, 10000), 0)
        red, green, blue, white = (
            f"({x * units[0]:.{digits}f},{y * units[0]:.{digits}f})"
            for x, y in zip(colours[::2], colours[1::2], strict=True)
        )
        luminance = f"({most * units[1]:.{digits}f},{least * units[1]:.{digits}f})"
        settings.append(f"{display_key}=G{green}B{blue}R{red}WP{white}L{luminance}")
    if light := frame.side_data.get("CONTENT_LIGHT_LEVEL"):
        settings.append("{}={},{}".format(light_key, *struct.unpack_from("2I", bytes(light))))
    return {option: ":".join(settings)} if settings else {}
