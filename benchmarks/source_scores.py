"""What the benchmarks of ood_score share: their texts, and scores that need only the encoder."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import inputs
from spa_nmt import Translator
from spa_nmt.backends.interface import truncated
from spa_nmt.corpora.named_corpora import STEM, write_sacrebleu
from spa_nmt.records import Record
from spa_nmt.segments.visible import cleaned
from spa_nmt.uncertainty.calibration import Calibration

CALIBRATION = "newstest_ende/newstest2013.en"
CALIBRATION_LINES = 1000
SPREAD_LINES = 1500
IN_DOMAIN = f"{inputs.NEWS}.en"
SHIFTED = ("medline/medline19.en", "rocs_mt/raw.en", "kftt/kyoto-test.en")  # those of the mean
FOREIGN = "ntrex/ntrex.nl"
YEARS = ("wmt08", "wmt10", "wmt11", "wmt12", "wmt15", "wmt16", "wmt17")
YEARS_STAND_IN = "news_ende/train.en"


def load(bundle: Path) -> Translator:
    """Opens a bundle that takes each line as one plain sentence."""
    return Translator.load(bundle, precision="int8", split=False, markup=False)


def seven_years() -> list[str]:
    """Returns the news that the t5-small study trains on."""
    if inputs.downloader().stand_in(YEARS_STAND_IN):
        return inputs.lines(YEARS_STAND_IN)
    lines = []
    for year in YEARS:
        with tempfile.TemporaryDirectory() as folder:
            write_sacrebleu(year, "en-de", Path(folder), inputs.downloader())
            lines += Path(folder, f"{STEM}.source").read_text("utf-8").splitlines()
    return lines


def calibration_texts() -> dict[str, list[str]]:
    """Returns lines from many articles, at even steps, and consecutive lines from a few."""
    news = seven_years()
    return {
        "broad": [news[place] for place in np.linspace(0, len(news) - 1, SPREAD_LINES, dtype=int)],
        "narrow": inputs.lines(CALIBRATION)[:CALIBRATION_LINES],
    }


def measured(
    translator: Translator, calibrations: Sequence[Calibration], lines: list[str]
) -> Iterator[list[Record]]:
    """Encodes each line that is not blank once, and yields its record for each calibration."""
    texts = [text for text in map(cleaned, lines) if text]
    decoder = translator.decoder
    sources = [
        truncated(translator.tokenizer.source.encode(text), decoder.max_source) for text in texts
    ]
    for text, ids, states in zip(texts, sources, decoder.encoder_states(sources), strict=True):
        records = [Record(ids, states.mean(0), [], source=text) for _ in calibrations]
        for record, calibration in zip(records, calibrations, strict=True):
            assert calibration.encoder
            calibration.encoder.tokens.measure(record, states)
        yield records
