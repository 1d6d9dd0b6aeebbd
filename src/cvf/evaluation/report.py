"""An evaluation's results: as a table, JSON, a plot and a contact sheet."""

import json
import os
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from cvf.evaluation.metrics import interval
from cvf.evaluation.sharing import is_main_process
from cvf.extras import require
from cvf.media import atomic

_TITLES = {
    "psnr": "PSNR",
    "best_psnr": "best PSNR",
    "ssim": "SSIM",
    "best_ssim": "best SSIM",
    "lpips": "LPIPS",
    "mse": "MSE",
    "mae": "MAE",
    "crps": "CRPS",
    "sharpness": "sharpness",
    "point_error": "point error",
    "fvd": "FVD",
    "dino": "DINO distance",
}
_DIGITS = {"ssim": 3, "best_ssim": 3, "lpips": 3, "mse": 1, "mae": 1}
_PLOTTED = ("psnr", "ssim", "lpips", "mse", "crps", "point_error")
_COLOURS = ("#0072b2", "#777777", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")  # safe for the colour-blind


def summarise(values: np.ndarray) -> dict[str, Any]:
    """From `(clips, frames)`. Each `ci95` is half the width of a 95% interval over clips, or None for one clip."""
    several = len(values) > 1
    return {
        "mean": float(values.mean()),
        "ci95": float(interval(values.mean(1))) if several else None,
        "by_frame": values.mean(0).tolist(),
        "by_frame_ci95": interval(values).tolist() if several else None,
        "by_clip": values.mean(1).tolist(),
    }


def check_report_folder(folder: str | os.PathLike[str]) -> Path:
    path = Path(folder).expanduser()
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ValueError(f"{path} is already in use: name a new or empty folder for the report")
    return path


@dataclass(repr=False)
class Report:
    """`scores[method][metric]` is as `summarise` makes it. The models come first, and then the baselines."""

    protocol: dict[str, Any]
    scores: dict[str, dict[str, dict[str, Any]]]
    distances: dict[str, dict[str, Any]]
    examples: list[dict[str, np.ndarray]]

    @property
    def _first(self) -> dict[str, dict[str, Any]]:
        return next(iter(self.scores.values()))

    def __repr__(self) -> str:
        protocol, metrics = self.protocol, [name for name in _TITLES if name in self._first]
        rows = [["", *(_TITLES[name] for name in [*metrics, *self.distances])]]
        for method, row in self.scores.items():
            cells = [_cell(row.get(name) or row[name.removeprefix("best_")], name) for name in metrics]
            rows.append([method, *cells, *(f"{result['values'][method]:.1f}" for result in self.distances.values())])
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = [f"{protocol['clips']} clips, {protocol['context']} -> {protocol['horizon']} frames"]
        if "point_error" in metrics:
            lines[0] += f", up to {protocol['tracks']} tracks"
        elif protocol["steps"]:
            lines[0] += f", {protocol['samples']} sample(s) of {protocol['steps']} step(s)"
            if protocol.get("hedge"):
                lines[0] += ", hedged"
        lines += ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]
        for method in list(self.scores)[1:]:
            gain = np.subtract(self._first["psnr"]["by_clip"], self.scores[method]["psnr"]["by_clip"])
            lines.append(f"PSNR over {method}, clip by clip: {_cell(summarise(gain[:, None]), 'psnr')} dB")
        for name, result in self.distances.items():
            if result["real_floor"] is not None:
                lines.append(f"{_TITLES[name]} between two halves of the real clips: {result['real_floor']:.1f}")
        return "\n".join(lines)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write `results.json`, `table.txt`, `horizon.png` and `contact_sheet.png` to a new or empty folder.

        Of several processes, only the main one writes.
        """
        if not is_main_process():
            return Path(folder).expanduser()
        path = check_report_folder(folder)
        with atomic(path) as scratch:
            scratch.mkdir()
            content = {"protocol": self.protocol, "scores": self.scores, "distances": self.distances}
            (scratch / "results.json").write_text(json.dumps(content, indent=1))
            (scratch / "table.txt").write_text(f"{self}\n", "utf-8")
            self._plot().savefig(scratch / "horizon.png")
            self._contact_sheet().savefig(scratch / "contact_sheet.png")
        return path

    def _plot(self) -> Any:
        metrics = [name for name in _PLOTTED if name in self._first]
        figure = _figure(4 * len(metrics), 3.2)
        for axes, metric in zip(figure.subplots(1, len(metrics)), metrics):
            for row, colour in zip(self.scores.values(), cycle(_COLOURS)):
                mean, half = np.array(row[metric]["by_frame"]), np.array(row[metric]["by_frame_ci95"] or 0)
                frames = np.arange(1, len(mean) + 1)
                axes.plot(frames, mean, ".-", color=colour)
                axes.fill_between(frames, mean - half, mean + half, color=colour, alpha=0.1, linewidth=0)
            axes.set(xlabel="frames ahead", ylabel=_TITLES[metric])
            axes.xaxis.get_major_locator().set_params(integer=True)
        figure.axes[0].legend(figure.axes[0].lines, map(_plain, self.scores))
        return figure

    def _contact_sheet(self) -> Any:
        """For each example, a row for the truth and for each method that moves; the last frame seen comes first."""
        shown = np.unique(np.linspace(0, self.protocol["horizon"] - 1, 5).astype(int))
        strips = [
            (name, np.hstack([example["last seen"][0], *frames[shown]]))
            for example in self.examples
            for name, frames in example.items()
            if name != "last seen"
        ]
        heights = [13 * strip.shape[0] / strip.shape[1] for _, strip in strips]
        figure = _figure(13.4, sum(heights) + 0.4)
        for axes, (name, strip) in zip(figure.subplots(len(strips), height_ratios=heights), strips):
            axes.imshow(strip)
            axes.set(xticks=[], yticks=[], ylabel=_plain(name))
        centres = (np.arange(len(shown) + 1) + 0.5) * strips[0][1].shape[1] / (len(shown) + 1)
        figure.axes[0].set_xticks(centres, ["last seen", *(f"+{index + 1}" for index in shown)])
        figure.axes[0].xaxis.tick_top()
        return figure


def _figure(width: float, height: float) -> Any:
    return require("matplotlib.figure", "evaluate").Figure((width, height), layout="constrained")


def _plain(name: str) -> str:
    """A user's name for a row, which Matplotlib must not read as mathematics."""
    return name.replace("$", r"\$")


def _cell(summary: dict[str, Any], metric: str) -> str:
    digits = _DIGITS.get(metric, 2)
    return f"{summary['mean']:.{digits}f}" + ("" if summary["ci95"] is None else f" +-{summary['ci95']:.{digits}f}")
