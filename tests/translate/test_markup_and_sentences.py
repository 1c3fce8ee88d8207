"""How a trained toy model treats markup and lines of several sentences."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import toy
from spa_nmt import Translator

pytestmark = pytest.mark.engine

KEPT = [
    ("the dog sees %s", "der Hund sieht %s", "der Hund sieht"),
    ("the <b>dog</b> sees", "der <b>Hund</b> sieht", "der Hund sieht"),
    ('the <a href="x">cat</a>', 'die <a href="x">Katze</a>', "die Katze"),
    ("{count} sees $name 🎉", "{count} sieht $name 🎉", "{count} sieht $name"),
    ("see https://example.org/a", "sieht https://example.org/a", "sieht"),
    ("the &dog", "der &Hund", "der Hund"),
]


@pytest.mark.parametrize("name", ["pre", "pre+post+learned"])
def test_keeping_markup_scores_better_than_dropping_it(bundles, name):
    translator, (sources, *sides) = Translator.load(bundles / name), zip(*KEPT, strict=True)
    for kept, dropped in zip(*(translator.score(sources, side) for side in sides), strict=True):
        assert kept.error_score <= dropped.error_score - 0.999 and dropped.needs_review
        assert not any("differ" in warning for warning in kept.warnings)
        assert [word.text for word in kept.words] == kept.translation.split()


def test_a_line_of_sentences_is_its_sentences_alone(bundles):
    translator, sources = (
        Translator.load(bundles / "pre"),
        [source for source, _ in toy.pairs(3, seed=5)],
    )
    alone, (row,) = (
        translator.translate(sources),
        translator.translate(["  ".join(sources)], nbest=2),
    )
    assert (
        row.translation
        == "  ".join(own.translation for own in alone)
        == row.nbest[0]["translation"]
        != row.nbest[1]["translation"]
    )
    assert [own.error_score for own in row.sentences] == [own.error_score for own in alone]
    assert row.error_score == max(own.error_score for own in alone)
    assert (
        len(Translator.load(bundles / "pre", split=False).translate([row.source])[0].sentences) == 1
    )


@pytest.mark.parametrize("backend", ["native", "torch"])
def test_threads_share_a_fresh_translator(bundles, backend):
    lines, shared = (
        [[source] for source, _ in toy.pairs(16, seed=4)],
        Translator.load(bundles / "pre", backend=backend),
    )
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(shared.translate, lines)) == list(
            map(Translator.load(bundles / "pre", backend=backend).translate, lines)
        )
