import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from cvf import CVFPipeline
from cvf.models import segmenter
from cvf.storage.locations import BUNDLED


def load(folder, **options):
    return CVFPipeline.from_pretrained("cvf-drag-base", segmenter=folder, **options).segmenter


def test_sam_loads_quietly_and_reads_512_pixels(tiny_sam, capfd):
    capfd.readouterr()
    sam = load(tiny_sam, dtype=torch.float32).sam
    assert not capfd.readouterr().err
    with torch.inference_mode():
        embeddings = sam.get_image_embeddings(torch.zeros(1, 3, 512, 512))
        masks = sam(image_embeddings=embeddings, input_points=torch.tensor([[[[9.0, 9.0]]]])).pred_masks
    assert masks.shape[-3:] == (3, 128, 128)


@pytest.mark.parametrize(
    ("native", "given", "expected"),
    [(True, None, torch.bfloat16), (False, None, torch.float32), (True, torch.float32, torch.float32)],
)
def test_sam_is_in_bfloat16_where_that_is_native(tiny_sam, monkeypatch, native, given, expected):
    monkeypatch.setattr(segmenter, "has_bfloat16", lambda device: native)
    assert load(tiny_sam, dtype=given).dtype == expected


def test_a_folder_without_a_whole_sam_is_refused(tiny_sam, tmp_path):
    with pytest.raises(ValueError, match="does not hold SAM 2"):
        load(BUNDLED / "cvf-drag-small/network")
    shutil.copy(tiny_sam / "config.json", tmp_path)
    weights = load_file(tiny_sam / "model.safetensors")
    del weights["no_memory_embedding"]
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match="no_memory_embedding is missing"):
        load(tmp_path)
