"""Run decoded frames through FFmpeg's filters."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from av import AudioFrame, VideoFrame
    from av.filter import Graph

Steps = Sequence[tuple[str, str]]  # each filter's name and arguments
AnyFrame = TypeVar("AnyFrame", "AudioFrame", "VideoFrame")


def filter_graph(example: "AudioFrame | VideoFrame", steps: Steps) -> "Graph":
    """A chain of `steps` for frames of the size and format of `example`."""
    import av

    graph, time_base = av.filter.Graph(), example.time_base or Fraction(1, 25)
    if isinstance(example, av.VideoFrame):
        source = graph.add_buffer(
            width=example.width, height=example.height, format=example.format, time_base=time_base
        )
        sink = graph.add("buffersink")
    else:
        source = graph.add_abuffer(None, example.sample_rate, example.format, example.layout, time_base=time_base)
        sink = graph.add("abuffersink")
    graph.link_nodes(source, *(graph.add(*step) for step in steps), sink).configure()
    return graph


def filtered(frames: Iterable[AnyFrame], steps: Steps) -> Iterator[AnyFrame]:
    """For filters that hold frames back, or make more of them than they are given."""
    graph = None
    for frame in frames:
        graph = graph or filter_graph(frame, steps)
        graph.push(frame)
        yield from _ready(graph)
    if graph:
        graph.push(None)
        yield from _ready(graph)


class Converter:
    """For filters that answer each frame at once. The frames may change in size and format."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.graphs: dict[tuple[int, int, str], Graph] = {}

    def __call__(self, frame: "VideoFrame") -> "VideoFrame":
        key = (frame.width, frame.height, frame.format.name)
        if key not in self.graphs:
            self.graphs[key] = filter_graph(frame, self.steps)
        self.graphs[key].vpush(frame)
        return self.graphs[key].vpull()


def _ready(graph: "Graph") -> Iterator[Any]:
    while True:
        try:
            yield graph.pull()
        except (BlockingIOError, EOFError):
            return
