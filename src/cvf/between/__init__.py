"""Motion from both sides: the frames between two real ones.

```text
x ------- x ---o--- x ------- x
 earlier    step       later
```

Four hypotheses say how the picture crosses a step: the forward flow, the backward flow, the surroundings' motion,
and none. Under each, both frames are drawn at the moment `o`, and each hypothesis counts for as much as its two
drawings agree. The steps before and after tell how the motion speeds up or turns. What is fixed to the screen is
lifted off first, and laid back on top.
"""

from cvf.between.drawing import Between, betweens
from cvf.between.steps import FramePair, View
