"""The animator that the commands and the demo use, which also work without a network."""

import logging

from cvf.pipelines.animation import TrajectoryToVideoPipeline
from cvf.storage.errors import DownloadError

logger = logging.getLogger(__name__)

ANIMATOR, OFFLINE_ANIMATOR = "cvf-drag-base", "cvf-drag-small"


def load_animator(name: str = ANIMATOR, device: str = "cpu") -> TrajectoryToVideoPipeline:
    """The checkpoint `name`. If that is the default and SAM cannot be had, say so and give the one without it."""
    try:
        return TrajectoryToVideoPipeline.from_pretrained(name, device_map=device)
    except DownloadError:
        if name != ANIMATOR:
            raise
    logger.warning("SAM 2.1 could not be downloaded, so %s is used, whose outlines are rougher.", OFFLINE_ANIMATOR)
    return TrajectoryToVideoPipeline.from_pretrained(OFFLINE_ANIMATOR, device_map=device)
