"""Deinterlacing, which must come first: a warp would mix the two fields."""

from collections import deque
from collections.abc import Iterable, Iterator

import av
from av import VideoFrame

from fisheyerec.io.decoding import Item


def deinterlaced(items: Iterable[Item]) -> Iterator[Item]:
    """Yield a progressive frame, with the same timing, for each frame. Packets pass through."""
    graph, sources = None, deque[VideoFrame]()
    for item in items:
        if not isinstance(item, VideoFrame) or not (graph or item.interlaced_frame):
            yield item
            continue
        if graph is None:
            graph = av.filter.Graph()
            steps = (
                graph.add_buffer(item),
                graph.add("bwdif", "mode=send_frame:deint=interlaced"),
                graph.add("buffersink"),
            )
            graph.link_nodes(*steps).configure()
        sources.append(item)
        graph.vpush(item)
        yield from _ready(graph, sources)
    if graph:
        graph.vpush(None)
        yield from _ready(graph, sources)


def _ready(graph: av.filter.Graph, sources: deque[VideoFrame]) -> Iterator[VideoFrame]:
    while sources:
        try:
            frame = graph.vpull()
        except (BlockingIOError, EOFError):
            return
        source = sources.popleft()  # the filter counts in fields
        frame.pts, frame.time_base, frame.duration = source.pts, source.time_base, source.duration
        yield frame
