import re
import shutil

from helpers import ROOT, encode, moving_shape

from cvf.assets import EXAMPLE_CLIP, EXAMPLE_PHOTOS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("model_cards/*.md"))]


def test_the_python_examples_run(hub_with_sam, tmp_path):
    hub = hub_with_sam
    shutil.copy(EXAMPLE_CLIP, tmp_path / "clip.mp4")
    shutil.copy(EXAMPLE_PHOTOS["cat"], tmp_path / "photo.jpg")
    (tmp_path / "videos").mkdir()
    encode(tmp_path / "videos/a.mp4", moving_shape())
    programs = ["".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)) for page in PAGES]
    (tmp_path / "examples.py").write_text("".join(f"exec({program!r}, {{}})\n" for program in programs), "utf-8")
    hub.run("examples.py")
    assert all((tmp_path / name).exists() for name in ("future.mp4", "moved.mp4", "steered.mp4", "report/results.json"))
    assert (tmp_path / "damped.mp4").exists()
    assert "user/my-model" in hub.repos


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], f"{page.name}: {anchor}"
