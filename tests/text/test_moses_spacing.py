"""Moses's words join up again as they were written."""

import pytest

from spa_nmt.text.moses import Moses, TextSettings

pytestmark = pytest.mark.engine


@pytest.mark.parametrize(
    "text",
    [
        "Ab 9:05 Uhr ein/aus",
        "Das macht 12 € je Stück.",
        "So geht's gut",
        "Nr. 3: 7 Tage um 10:30:15",
    ],
)
def test_moses_gives_back_the_spacing(text):
    moses = Moses("de", TextSettings())
    assert moses.text(moses.words(text)) == text
