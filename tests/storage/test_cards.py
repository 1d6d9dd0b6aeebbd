import pytest
from helpers import ROOT
from huggingface_hub import ModelCard

from cvf.storage.cards import is_untouched, model_card
from cvf.storage.locations import BUNDLED


@pytest.mark.parametrize("name", ["cvf-predict-small", "cvf-drag-small", "cvf-drag-base", "cvf-digits-small"])
def test_the_bundled_cards_state_their_terms(name):
    assert (ROOT / "model_cards" / f"{name}.md").samefile(BUNDLED / name / "README.md")
    card = ModelCard.load(BUNDLED / name / "README.md")
    assert (card.data.license, card.data.license_name, card.data.library_name) == (
        "other",
        "non-commercial-research",
        "cvf",
    )


def test_a_name_stays_text_in_a_card(predictor):
    card = model_card(predictor, 'x"); import os # <script>{{ 7 * 7 }}')
    assert not any(text in card for text in ("import os", "<script>", "49"))


def test_a_card_shows_its_pipelines_task(predictor, animator):
    assert ModelCard(model_card(predictor, "a")).data.pipeline_tag == "video-to-video"
    assert ModelCard(model_card(animator, "a")).data.pipeline_tag == "image-to-video"


def test_any_edit_of_a_card_is_noticed(predictor, tmp_path):
    card, text = tmp_path / "README.md", model_card(predictor, "a")
    for content, untouched in ((text, True), (text + "More.", False), (text.replace("Not", "Is"), False), ("", False)):
        card.write_text(content)
        assert is_untouched(card) == untouched
