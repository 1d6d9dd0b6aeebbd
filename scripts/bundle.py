"""Make a finished run one of the bundled checkpoints, and put its sizes and scores in that checkpoint's card.

    python scripts/bundle.py cvf-predict-small --run runs/predict --temperature 1.5 --data clips

The weights are stored in float16, and scored as stored. Without `--run`, only the card is brought up to date. Its prose
is left as it is.
"""

import argparse
import re
import shutil
import tempfile
from pathlib import Path

import torch

import cvf
from cvf.storage import terms
from cvf.storage.cards import CARD
from cvf.storage.index import parts_of
from cvf.storage.locations import BUNDLED

# For each checkpoint: its card's columns, and the evaluations whose `model` rows it shows.
TABLES = {
    "cvf-predict-small": (
        ["psnr", "ssim", "crps", "sharpness"],
        {"Best guess": {}, "Hedged": {"hedge": True}, "Four samples": {"samples": 4}},
    ),
    "cvf-drag-small": (["psnr", "ssim", "sharpness", "point_error"], {"This model": {}}),
    "cvf-digits-small": (["mse", "mae", "ssim"], {"This model": {"preset": "latent-small", "layout": "moving-mnist"}}),
}
COLUMNS = {
    "psnr": ("PSNR", 2),
    "ssim": ("SSIM", 3),
    "crps": ("CRPS", 2),
    "sharpness": ("Sharpness", 2),
    "point_error": ("Point error, pixels", 2),
    "mse": ("MSE", 1),
    "mae": ("MAE", 1),
}
WITH_INTERVALS = ("mse", "mae")  # the other scores differ far more between clips than between the rows


def store_weights(run, folder, temperature):
    pipe = cvf.CVFPipeline.from_pretrained(run)
    if temperature:
        pipe.denoiser.register_to_config(temperature=temperature)
    for part in parts_of(pipe).values():
        if isinstance(part, torch.nn.Module):
            terms.restrict(part.half())
    with tempfile.TemporaryDirectory() as scratch:
        pipe.save_pretrained(scratch)
        shutil.copytree(scratch, folder, ignore=shutil.ignore_patterns(CARD, terms.LICENSE), dirs_exist_ok=True)


def sizes_table(pipe):
    models = [part for part in parts_of(pipe).values() if isinstance(part, torch.nn.Module)]
    rows = [f"| `{type(model).__name__}` | {model.num_parameters() / 1e6:.2f}M |" for model in models]
    return ["| Part | Parameters |", "|---|---|", *rows]


def scores_table(pipe, data, metrics, evaluations):
    rows, baselines = {}, {}
    for name, options in evaluations.items():
        report = cvf.evaluate(pipe, data, **options)
        print(name, report, sep="\n", end="\n\n")
        baselines = dict(report.scores)
        rows[name] = baselines.pop("model")
    rows |= {name.capitalize(): scores for name, scores in reversed(baselines.items())}
    lines = ["| | " + " | ".join(COLUMNS[metric][0] for metric in metrics) + " |", "|---|" + "--:|" * len(metrics)]
    for name, scores in rows.items():
        lines.append(f"| {name} | {' | '.join(cell(metric, scores[metric]) for metric in metrics)} |")
    return lines


def cell(metric, score):
    digits = COLUMNS[metric][1]
    return f"{score['mean']:.{digits}f}" + (f" ± {score['ci95']:.{digits}f}" if metric in WITH_INTERVALS else "")


def with_table(card, heading, lines):
    """`card` with `lines` in place of the first table after `heading`."""
    before, heading, after = card.partition(f"\n{heading}")
    return before + heading + re.sub(r"(?m)(^\|.*\n)+", "\n".join(lines) + "\n", after, count=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=TABLES)
    parser.add_argument("--run", type=Path, help="a training script's --output_dir")
    parser.add_argument("--data", required=True, help="what to score on")
    parser.add_argument("--temperature", type=float, help="of a predictor's samples, in place of the run's")
    parser.add_argument("--checkpoints", type=Path, default=BUNDLED, help="default: the package's")
    args = parser.parse_args()
    folder = args.checkpoints / args.name
    if args.run:
        store_weights(args.run, folder, args.temperature)
    pipe = cvf.CVFPipeline.from_pretrained(folder)
    card = with_table((folder / CARD).read_text("utf-8"), "# ", sizes_table(pipe))
    card = with_table(card, "## Results", scores_table(pipe, args.data, *TABLES[args.name]))
    (folder / CARD).write_text(card, "utf-8")


if __name__ == "__main__":
    main()
