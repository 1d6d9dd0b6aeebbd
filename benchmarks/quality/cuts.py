"""How often a cut is missed, and how often one is found within a shot. Each clip must be one shot."""

from itertools import combinations, pairwise

import numpy as np
from material import arguments, clips, print_table

from cvf.media import resize
from cvf.motion import is_cut

SIZE = (192, 256)
BAR = 40  # rows, as a cinema film has in a 4:3 frame
FORMS = {
    "As they are": lambda frame: frame,
    "A quarter as bright": lambda frame: frame // 4,
    "Between wide bars": lambda frame: np.pad(frame[BAR:-BAR], ((BAR, BAR), (0, 0), (0, 0))),
}


def main():
    shots, rows = [[resize(frame, SIZE) for frame in clip] for clip in clips(arguments(__doc__).folder)], {}
    for name, form in FORMS.items():
        missed = [not is_cut(form(shot[-1]), form(other[0])) for shot, other in combinations(shots, 2)]
        false = [is_cut(*pair) for shot in shots for pair in pairwise(map(form, shot))]
        rows[name] = {"Cuts missed": f"{np.mean(missed):.1%}", "False cuts": f"{np.mean(false):.1%}"}
    print_table(f"{len(shots)} clips", rows)


if __name__ == "__main__":
    main()
