"""Video files with sound, and what is in them, without the package's own code."""

from fractions import Fraction

import av
import numpy as np
from helpers import pan

SAMPLES = 16_000  # a second


def tone(seconds, pitch=440):
    return 0.5 * np.sin(2 * np.pi * pitch * np.arange(round(seconds * SAMPLES)) / SAMPLES)


def with_sound(path, sounds, frames=None, codec="aac", delay=0, layout="mono"):
    """One second at 10 fps by default, with a track for each of `sounds`, which start after `delay` seconds."""
    frames = pan(10, 48, 64) if frames is None else frames
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", 10, width=frames.shape[2], height=frames.shape[1])
        tracks = [container.add_stream(codec, SAMPLES, layout=layout) for _ in sounds]
        for track, language in zip(tracks, ("eng", "fra")):
            track.metadata["language"] = language
        for frame in frames:
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), "rgb24")))
        container.mux(video.encode())
        for track, sound in zip(tracks, sounds):
            chunk = av.AudioFrame.from_ndarray(np.repeat(sound, track.channels)[None], "dbl", layout)
            chunk.sample_rate, chunk.time_base, chunk.pts = SAMPLES, Fraction(1, SAMPLES), round(delay * SAMPLES)
            container.mux([*track.encode(chunk), *track.encode()])
    return path


def heard(path, track=0):
    """The first channel at `SAMPLES` a second, from the first picture on."""
    start = times(path)[0]
    with av.open(str(path)) as container:
        frames = list(container.decode(audio=track))
        offset = round((frames[0].time - start) * SAMPLES)
        resampler = av.AudioResampler("dbl", rate=SAMPLES)
        parts = [part for frame in frames for part in resampler.resample(frame)]
        samples = np.concatenate([part.to_ndarray()[0, :: part.layout.nb_channels] for part in parts])
    return np.r_[np.zeros(max(offset, 0)), samples[max(-offset, 0) :]]


def loudness(samples, start, end):
    """As a share of a `tone`'s."""
    return np.sqrt(8 * np.mean(samples[round(start * SAMPLES) : round(end * SAMPLES)] ** 2))


def stored_frames(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def times(path):
    return np.array([frame.time for frame in stored_frames(path)])
