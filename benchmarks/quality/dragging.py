"""Drag one object in each photo from several points in turn, and count how often it moves cleanly.

A point deep inside the object is pulled towards the photo's middle by a fifth of the short side. The object has moved
cleanly if 90% of it arrives, and pixels away from it change over less than a tenth of its area.
"""

import cv2
import numpy as np
from material import arguments, load, print_table

from cvf.media import read_clip
from cvf.media.masks import read_mask

DRAGS = 5  # on each photo
PULL = 0.2  # of the short side
ARRIVED, HARMED = 0.9, 0.1
RIM, NEAR = 4, 10  # pixels inside and outside an outline that are not judged, since people draw it only so exactly
SAME_LEVELS = 16


def signed_depth(mask):
    """Each pixel's distance from the outline, positive inside."""
    inside, outside = (cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, 5) for part in (mask, ~mask))
    return inside - outside


def shifted(picture, pull):
    return cv2.warpAffine(picture.astype(np.uint8), np.c_[np.eye(2), pull], picture.shape[1::-1])


def differs(picture, other):
    return cv2.blur(np.abs(picture.astype(np.float32) - other).max(2), (3, 3)) >= SAME_LEVELS


def fine_contrast(picture):
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return np.abs(grey - cv2.GaussianBlur(grey, (0, 0), 1.5))


def score(drag, photo, mask, rng):
    """Whether the object moved cleanly, and the contrast in its gap over that around it."""
    depth = signed_depth(mask)
    grip = rng.choice(np.argwhere(depth > depth.max() / 2))[::-1]
    inward = complex(*(np.array(mask.shape[::-1]) / 2 - grip))
    way = PULL * min(mask.shape) * np.exp(1j * (np.angle(inward) + rng.uniform(-1, 1)))
    pull = np.round([way.real, way.imag])
    made = drag(photo, [[grip, grip + pull]], 2, output_type="uint8").frames[0, -1]

    depth_after = signed_depth(shifted(mask, pull) > 0)
    arrived = 1 - differs(made, shifted(photo, pull))[depth_after > RIM].mean()
    harmed = differs(made, photo)[np.maximum(depth, depth_after) < -NEAR].sum() / mask.sum()
    gap, around = (depth > RIM) & (depth_after < -RIM), (depth < -NEAR) & (depth > -3 * NEAR)
    texture = fine_contrast(made)[gap].mean() / fine_contrast(photo)[around].mean() if gap.any() else np.nan
    return arrived > ARRIVED and harmed < HARMED, texture


def main():
    args = arguments(__doc__, "of photos NAME.jpg, each with its object's mask as NAME.png", "cvf-drag-base")
    drag, rng, scores = load(args.model), np.random.default_rng(0), []
    for path in sorted(args.folder.glob("*.jpg")):
        photo = read_clip(path).frames[0]
        mask = read_mask(path.with_suffix(".png"), photo.shape[:2], f"the mask of {path.name}")
        scores += [score(drag, photo, mask, rng) for _ in range(DRAGS)]
    clean, texture = np.transpose(scores)
    cells = {"Moved cleanly": f"{clean.mean():.0%}", "Median contrast in the gap": f"{np.nanmedian(texture):.2f}"}
    print_table(f"{len(scores)} drags", {args.model: cells})


if __name__ == "__main__":
    main()
