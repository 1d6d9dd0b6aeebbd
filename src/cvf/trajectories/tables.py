"""Points in rows: `x,y` lines, CSV with a header, or JSON records."""

import csv
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cvf.trajectories.points import MAX_POSITIONS, short

# Column names, in lower case and without punctuation or units. Of several that are present, the first is used.
_X, _Y = ("x", "posx", "xpos", "positionx", "xposition"), ("y", "posy", "ypos", "positiony", "yposition")
_TRACK = ("trackid", "track", "trajectoryid", "trajectory", "pathid", "path", "particle", "objectid", "pointid", "id")
_TIME = ("frame", "frameid", "frameindex", "frameidx", "framenumber", "t", "time", "timestamp", "step")
_IGNORED = ("", "index", "visible", "visibility", "occluded", "confidence", "score", "likelihood")
_DECIMAL_COMMA = re.compile(r"\d,(?!\d{3}\b)\d|\d{3},\d")  # which cannot be one between thousands
_JUMP = 2  # times the longest other step
_MOST_STEPS_PER_ROW = 64  # in resampling, however close two rows are in time


class _Row(NamedTuple):
    place: str  # for messages
    cells: Mapping[str, object]  # by column name


def read_text(text: str) -> list[np.ndarray]:
    """Lines of `x,y`, which are one trajectory, or a table whose header names its columns."""
    lines = {number: line for number, line in enumerate(text.splitlines(), 1) if not _is_comment(line)}
    filled = {number: line for number, line in lines.items() if re.search(r"\w", line)}
    if not filled:
        return []
    delimiter = next((mark for mark in ";\t|," if all(mark in line for line in list(filled.values())[-2:])), None)
    table = {number: _split(line, delimiter) for number, line in filled.items()}
    header_line = next((number for number, cells in table.items() if _has_x_and_y(map(_column, cells))), 0)
    names = [_column(cell) for cell in table[header_line]] if header_line else ["x", "y"]
    if names.count("x") > 1:
        raise ValueError("it has several x columns: give each point a row, with the columns track, x and y")
    body = {
        number: cells for number, cells in table.items() if number > header_line and cells != table.get(header_line)
    }
    decimal_commas = delimiter == ";" or (delimiter != "," and _DECIMAL_COMMA.search(text))
    rows = []
    for number, cells in body.items():
        if any(cells[len(names) :]) or len(cells) < 2:
            raise ValueError(
                f"line {number} is {short(filled[number])}: write x,y on each line, "
                "or add a header that names the columns, such as track,frame,x,y"
            )
        if _column(cells[0]) in ("total", "sum"):
            raise ValueError(f"line {number} is a total and not a point: remove it")
        if decimal_commas:
            cells = [cell.replace(",", ".") for cell in cells]
        rows.append(_Row(f"line {number}", dict(zip(names, cells))))
    trajectories = _trajectories(rows)
    if trajectories and not _first_of(_TRACK + _TIME, names):
        _refuse_blocks(trajectories[0], list(body), lines.keys() - filled.keys())
    return trajectories


def read_records(records: Sequence[Mapping[str, object]]) -> list[np.ndarray]:
    """JSON objects with the keys that a table's header would have."""
    rows = [
        _Row(f"point {index}", {_column(key): value for key, value in record.items()})
        for index, record in enumerate(records)
    ]
    return _trajectories(rows)


def _is_comment(line: str) -> bool:
    """NumPy writes its header as a comment, and a spreadsheet's errors look like one."""
    if not line.lstrip().startswith("#") or re.match(r"#(N/A|[A-Z/0]+[!?]|#+[,;\t])", line):
        return False
    words = {_column(word) for word in re.split(r"[,;\s]", line)}
    return not (_has_x_and_y(words) and words <= {*_X, *_Y, *_TRACK, *_TIME, *_IGNORED})


def _split(line: str, delimiter: str | None) -> list[str]:
    line = re.sub(r"^\s*(?:#|[(\[]([^()\[\]]*)[)\]],?\s*$)", r"\1", line)  # a header's #, or brackets around a point
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if delimiter else line.split()
    return [cell.strip() for cell in cells]


def _column(name: str) -> str:
    return re.sub(r"[(\[].*|[_ ](px|pixels)$|[\W_]", "", name.lower())


def _first_of(candidates: Sequence[str], names: Iterable[str]) -> str | None:
    return min(set(candidates) & set(names), key=candidates.index, default=None)


def _has_x_and_y(names: Iterable[str]) -> bool:
    names = list(names)
    return bool(_first_of(_X, names) and _first_of(_Y, names))


def _refuse_blocks(points: np.ndarray, line_numbers: Sequence[int], empty_lines: Container[int]) -> None:
    """Some tools end a trajectory with an empty line. It may mean that if the point jumps there, or blocks match."""
    at_gap = np.array([number - 1 in empty_lines for number in line_numbers[1:]], bool)
    if at_gap.all() or not at_gap.any():
        return
    steps, starts = np.linalg.norm(np.diff(points, axis=0), axis=1), np.flatnonzero(at_gap) + 1
    lengths = np.diff([0, *starts, len(points)])
    if steps[at_gap].max() > _JUMP * steps[~at_gap].max() or np.ptp(lengths) == 0:
        raise ValueError(
            f"the empty line before line {line_numbers[starts[0]]} may start a new trajectory: "
            "remove it, or tell the trajectories apart with the columns track,x,y"
        )


def _trajectories(rows: Sequence[_Row]) -> list[np.ndarray]:
    if not rows:
        return []
    names = rows[0].cells.keys()
    x, y, track, time = (_first_of(candidates, names) for candidates in (_X, _Y, _TRACK, _TIME))
    if not (x and y):
        raise ValueError(f"{rows[0].place} needs an x and a y, and has {short(list(names))}")
    for name in sorted(names - {x, y, *_IGNORED}) if not (track or time) else ():
        values = [str(row.cells[name]) for row in rows if row.cells.get(name, "") != ""]
        if len(values) == len(rows) and 1 < len(set(values)) < len(rows):
            raise ValueError(f"the column {name!r} may tell trajectories apart: name it track, or remove it")
    groups = defaultdict(list)
    for row in rows:
        groups[str(row.cells.get(track)) if track else ""].append(row)
    if track == "id" and len(groups) == len(rows) > 1:
        raise ValueError("each row has an id of its own: name that column frame for one trajectory, or track for pins")
    paths = [np.array([(_number(row, x), _number(row, y)) for row in group]) for group in groups.values()]
    if not time:
        return paths
    return _evenly_timed(paths, [np.array([_number(row, time) for row in group]) for group in groups.values()])


def _number(row: _Row, column: str) -> float:
    value = row.cells.get(column)
    try:
        number = float(str(value).replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        number = np.nan
    if not np.isfinite(number):
        raise ValueError(f"{row.place} has {short(value)} for {column}, which is not a plain number such as 1200.5")
    return number


def _evenly_timed(paths: Sequence[np.ndarray], times: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Sample all `paths` at the same even moments. A point waits before its first row and after its last."""
    for moments in times:
        if len(np.unique(moments)) < len(moments):
            raise ValueError("a trajectory has two points for one frame: tell them apart with a column named track")
    known = np.unique(np.concatenate(times))
    steps = round(np.ptp(known) / np.diff(known).min()) if len(known) > 1 else 0
    even = np.linspace(known[0], known[-1], min(steps, _MOST_STEPS_PER_ROW * len(known)) + 1)
    if len(even) * len(paths) > MAX_POSITIONS:
        raise ValueError(f"frames times trajectories is past the limit of {MAX_POSITIONS:,}")
    timed = []
    for points, moments in zip(paths, times):
        order = np.argsort(moments)
        timed.append(np.stack([np.interp(even, moments[order], axis[order]) for axis in points.T], 1))
    return [points if len(given) > 1 else given for points, given in zip(timed, paths)]
