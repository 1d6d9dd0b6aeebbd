"""Generated scenes whose future is certain."""

import cv2
import numpy as np
from helpers import texture

SIZE = (144, 192)


def shifted(picture, x, y):
    move = np.float32([[1, 0, x], [0, 1, y]])
    return cv2.warpAffine(picture, move, picture.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def panning(times, velocity=(2, 0), size=SIZE, seed=0):
    """A texture at each of `times`, which may repeat or be fractions."""
    wide = texture(size[0] + 120, size[1] + 120, seed)
    return np.stack([shifted(wide, *np.multiply(velocity, time))[60:-60, 60:-60] for time in times])


def gliding(times, velocity=(2.3, -0.8), pan=(0, 0)):
    """A light disc that glides over a darker texture, and its alpha."""
    disc = cv2.GaussianBlur(cv2.circle(np.zeros(SIZE, np.float32), (80, 76), 24, 1, -1), (0, 0), 0.6)
    skin, frames, alphas = texture(*SIZE, seed=7) // 2 + 128, [], []
    for time, background in zip(times, panning(times, pan) // 2):
        alphas.append(alpha := shifted(disc, *np.multiply(velocity, time)).clip(0, 1))
        frames.append(cv2.blendLinear(shifted(skin, *np.multiply(velocity, time)), background, alpha, 1 - alpha))
    return np.stack(frames), np.stack(alphas)


def graphic(kind, size=SIZE):
    """The colours and the mask of something that is fixed to the screen."""
    picture, scale = np.zeros((*size, 3), np.uint8), size[0] / SIZE[0]

    def at(x, y):
        return round(x * scale), round(y * scale)

    if kind == "caption":
        cv2.putText(picture, "Next stop: Leeds", at(20, 130), cv2.FONT_HERSHEY_DUPLEX, 0.5 * scale, (255, 255, 255), 1)
        picture[picture < 128], picture[picture >= 128] = 0, 255
    elif kind == "logo":
        cv2.circle(picture, at(165, 24), round(11 * scale), (255, 250, 10), round(4 * scale))
    else:
        cv2.rectangle(picture, at(10, 10), at(80, 34), (5, 5, 50), -1)
        cv2.putText(picture, "2 : 1", at(24, 28), cv2.FONT_HERSHEY_DUPLEX, 0.5 * scale, (255, 255, 255), 1)
    return picture, picture.any(2)


def shift_between(frame, later):
    """How far the middle of the picture moved, `(x, y)`, by Lucas-Kanade."""
    greys = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (frame, later)]
    middle = np.float32([frame.shape[1::-1]]) / 2
    return (cv2.calcOpticalFlowPyrLK(*greys, middle, None, winSize=(31, 31))[0] - middle)[0]


def psnr_where(made, true, where):
    return 10 * np.log10(255**2 / (np.square(made[where].astype(float) - true[where]).mean() + 1e-9))


def edges(frame):
    return np.abs(np.diff(frame.astype(int), axis=1)).mean()
