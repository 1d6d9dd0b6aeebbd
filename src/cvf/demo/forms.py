"""What the page may ask. Its controls take their limits and their first values from here."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

_Share = Annotated[float, Field(ge=-50, le=50)]  # of the picture's width or height. A drag may leave the picture
_Seed = Annotated[int, Field(ge=0, le=2**31)]

CameraName = Literal["still", "zoom in", "zoom out", "pan left", "pan right", "roll"]


class Mark(BaseModel):
    """One stroke on a picture. A drag of one point is a pin."""

    tool: Literal["drag", "more", "less", "ink"] = "drag"
    points: list[tuple[_Share, _Share]] = Field(min_length=1, max_length=4096)


Marks = Annotated[list[Mark], Field(max_length=128)]


class Form(BaseModel):
    source: str = ""  # an example's name or an upload's


class Dragged(Form):
    marks: Marks = []
    camera: CameraName = "still"
    ease: bool = False
    loop: bool = False


class Animate(Dragged):
    frames: int = Field(default=24, ge=2, le=48)
    ease: bool = True
    loop: bool = True
    layers: bool = False


class Steer(Dragged):
    frames: int = Field(default=16, ge=2, le=48)


class Predict(Form):
    moment: int = Field(default=0, ge=0)  # the last frame that the model sees
    frames: int = Field(default=16, ge=1, le=48)
    futures: int = Field(default=1, ge=1, le=4)
    steps: int = Field(default=1, ge=1, le=10)
    seed: _Seed = 0
    slow_motion: int = Field(default=1, ge=1, le=4)


class Edit(Form):
    edit: Literal["extend", "smooth", "slow"] = "extend"
    seconds: float = Field(default=0.5, ge=0.1, le=2)
    factor: int = Field(default=2, ge=2, le=4)


class Digits(Form):
    marks: Marks = []
    frames: int = Field(default=20, ge=1, le=40)
    steps: int = Field(default=5, ge=1, le=20)
    seed: _Seed = 0
