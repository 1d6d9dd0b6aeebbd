"""How exactly a drag is followed. In each clip's first frame a strong corner is pulled, while a far one is pinned."""

from collections import defaultdict

import cv2
import numpy as np
from material import arguments, clips, load, print_table

from cvf.evaluation.baselines import rubber_sheet
from cvf.evaluation.metrics import point_error

FRAMES = 12
PULL = 0.15  # of the short side
MARGIN = 0.2  # of each side, so that the corner stays in the frame


def pull_and_pin(photo, rng):
    """Their paths, `(FRAMES + 1, 2, 2)`."""
    size = np.array(photo.shape[1::-1])
    corners = cv2.goodFeaturesToTrack(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), 200, 0.005, 6)[:, 0]
    corners = corners[(np.abs(corners / size - 0.5) < 0.5 - MARGIN).all(1)]
    direction = rng.normal(size=2)
    pull = PULL * size.min() * direction / np.linalg.norm(direction)
    pin = max(corners, key=lambda corner: np.linalg.norm(corner - corners[0]))
    return np.linspace([corners[0], pin], [corners[0] + pull, pin], FRAMES + 1)


def main():
    args = arguments(__doc__, model="cvf-drag-small")
    drag, rng, errors = load(args.model), np.random.default_rng(0), defaultdict(list)
    for photo, *_ in clips(args.folder):
        paths = pull_and_pin(photo, rng)
        ours = drag(photo, paths.swapaxes(0, 1).tolist(), FRAMES, output_type="uint8").frames[0]
        for name, made in ((args.model, ours), ("Rubber sheet", rubber_sheet(photo, paths))):
            errors[name].append([point_error(photo, made, paths[:, [index]]).mean() for index in range(2)])
    rows = {
        name: {
            point: f"{np.median(each):.2f} ({each.mean():.2f})"
            for point, each in zip(("The pull", "The pin"), np.transpose(values))
        }
        for name, values in errors.items()
    }
    print_table("Error in pixels: median (mean)", rows)


if __name__ == "__main__":
    main()
