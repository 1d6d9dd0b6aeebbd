import json

import numpy as np
import pytest
import torch
from helpers import as_bytes, moving_shape, psnr
from PIL import Image
from training_helpers import launch_two

from cvf import evaluate
from cvf.assets import EXAMPLE_CLIP
from cvf.cli import main
from cvf.evaluation.report import Report
from cvf.media import read_clip


def test_the_command_reports_what_the_pipeline_scores(predictor, shapes, tmp_path, capsys):
    main(["evaluate", "--data", str(shapes), "--clips", "3", "-o", str(tmp_path)])
    result = json.loads((tmp_path / "results.json").read_text())
    videos = [np.load(shapes / name.split("@")[0]) for name in result["protocol"]["clip_names"]]
    expected = [[psnr(a, b) for a, b in zip(as_bytes(predictor(video[:5]).frames[0]), video[5:])] for video in videos]
    np.testing.assert_allclose(result["scores"]["model"]["psnr"]["by_frame"], np.mean(expected, 0), atol=0.01)
    rows = [line.split("  ")[0] for line in capsys.readouterr().out.splitlines()[2:5]]
    assert rows == list(result["scores"]) == ["model", "copy", "damped flow"]
    assert all(Image.open(tmp_path / name).width > 1000 for name in ("horizon.png", "contact_sheet.png"))


def test_several_samples_give_mean_best_and_crps(predictor, shapes):
    report = evaluate(predictor, shapes, samples=3, clips=2, horizon=4, size=(48, 48))
    scores = report.scores["model"]
    assert report.protocol["steps"] == 5
    assert scores["best_psnr"]["mean"] > scores["psnr"]["mean"]
    assert scores["crps"]["mean"] < report.scores["copy"]["crps"]["mean"]


def test_hedging_is_scored_on_request(predictor, animator, capsys, tmp_path):
    video = read_clip(EXAMPLE_CLIP, 9).frames[:, ::4, ::4]
    np.save(tmp_path / "a.npy", video)
    main(["evaluate", "--data", str(tmp_path / "a.npy"), "--horizon", "4", "--hedge", "-o", str(tmp_path / "out")])
    scored = json.loads((tmp_path / "out/results.json").read_text())["scores"]["model"]["psnr"]["by_frame"]
    assert "hedged" in capsys.readouterr().out
    assert scored[-1] == pytest.approx(psnr(predictor(video[:5], 4, hedge=True).frames[0, -1], video[-1]), abs=0.01)
    with pytest.raises(ValueError, match="hedge applies only"):
        evaluate(animator, [video], hedge=True)


def test_an_animator_is_scored_on_real_tracks(animator, shapes):
    scores = evaluate(animator, shapes, clips=3).scores
    assert scores["model"]["point_error"]["mean"] < 1 < scores["copy"]["point_error"]["mean"]
    assert scores["rubber sheet"]["psnr"]["mean"] > scores["copy"]["psnr"]["mean"]


def brighter(context, horizon):
    return np.stack([context[-1] // 2 + 100] * horizon)


def jumping_dots(count=3):
    """Grey `(N, 6, 32, 32)`, in which black beats copying."""
    videos = np.zeros((count, 6, 32, 32), np.uint8)
    for index, frame in np.ndindex(count, 6):
        videos[index, frame, 4 * index : 4 * index + 4, 5 * frame : 5 * frame + 4] = 255
    return videos


@pytest.mark.parametrize(
    "convert",
    [np.stack, list, lambda videos: torch.tensor(np.stack(videos)).movedim(-1, 2) / 255],
    ids=["array", "list", "tensor"],
)
def test_a_function_is_scored_on_data_in_memory(convert):
    videos = [moving_shape(8, seed=seed) for seed in range(2)]
    report = evaluate(brighter, convert(videos), horizon=3)
    error = np.stack([brighter(video[:5], 3) / 255 - video[5:] / 255 for video in videos])
    scores = report.scores["model"]
    assert scores["mse"]["mean"] == pytest.approx(np.square(error).mean((0, 1)).sum())
    assert scores["mae"]["mean"] == pytest.approx(np.abs(error).mean((0, 1)).sum())
    assert (report.protocol["model"], list(report.scores)) == ("brighter", ["model", "copy", "damped flow"])


def test_a_function_cannot_spoil_the_baselines_or_make_other_frames():
    def scribble(context, horizon):
        context[:] = 0
        return context[:horizon]

    video = moving_shape(8)
    assert evaluate(scribble, video, horizon=3).scores["copy"] == evaluate(brighter, video, horizon=3).scores["copy"]
    with pytest.raises(ValueError, match=r"made \(5, 64, 64, 3\), not \(3, 64, 64, 3\)"):
        evaluate(lambda context, horizon: context, video, horizon=3)


def test_grey_data_counts_one_channel_and_shows_black_where_it_wins(tmp_path):
    report = evaluate(lambda context, horizon: context[:, ..., 0], jumping_dots()[..., None], context=3, horizon=3)
    assert {name: row["mse"]["mean"] for name, row in report.scores.items() if name != "damped flow"} == pytest.approx(
        {"model": 32, "copy": 32, "black": 16}
    )
    assert "PSNR over black" in (report.save(tmp_path / "report") / "table.txt").read_text()


def test_a_preset_chooses_the_ssim():
    video, options = moving_shape(8), {"context": 5, "horizon": 3, "samples": 1, "clips": 1}
    plain, srvp, preset = (
        evaluate(brighter, video, **options, **choice).scores["model"]["ssim"]["mean"]
        for choice in ({}, {"ssim": "srvp"}, {"preset": "paper-h36m"})
    )
    assert preset == srvp != plain


def test_the_table_is_printed_even_if_it_cannot_be_saved(shapes, tmp_path, monkeypatch, capsys):
    def full_disk(self, folder):
        raise OSError("no space left")

    monkeypatch.setattr(Report, "save", full_disk)
    with pytest.raises(SystemExit, match="no space"):
        main(["evaluate", "--data", str(shapes), "--clips", "1", "--horizon", "1", "-o", str(tmp_path)])
    assert "damped flow" in capsys.readouterr().out


def test_two_processes_report_what_one_does(predictor, tmp_path):
    (tmp_path / "videos").mkdir()
    for index, video in enumerate([*jumping_dots(), jumping_dots()[0, :2]]):
        np.save(tmp_path / f"videos/{index}.npy", video[..., None])
    options = ["--data", tmp_path / "videos", "--context", "3", "--horizon", "3", "--samples", "2"]
    done = launch_two("-m", "cvf", "evaluate", *options, "-o", tmp_path / "report")
    assert done.stdout.count("3 clips") == done.stderr.count("Skipped 1 of 4") == 1
    shared = json.loads((tmp_path / "report/results.json").read_text())["scores"]
    alone = evaluate(predictor, tmp_path / "videos", context=3, horizon=3, samples=2).scores
    assert list(shared) == list(alone)
    for method, row in alone.items():
        assert shared[method]["mse"]["by_clip"] == pytest.approx(row["mse"]["by_clip"], rel=1e-3)
