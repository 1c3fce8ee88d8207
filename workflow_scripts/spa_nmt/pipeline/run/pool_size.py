"""How large data.pool is, as far as that is known before its jobs have run."""

from itertools import islice
from typing import NamedTuple

from spa_nmt.corpora.sources import read_source
from spa_nmt.pipeline.config.basics import Config, languages
from spa_nmt.pipeline.config.inputs import count_pairs, files_of
from spa_nmt.review.budget import paid_words
from spa_nmt.tables.acquisition import NAME, USUAL_SHARE

# These stand in where a source is still to be downloaded.
USUAL_SENTENCES = 20_000
USUAL_SENTENCE_WORDS = 20
TOKENS_PER_WORD = 1.5  # target subwords for a word of the source
SAMPLED_SENTENCES = 1000


class PoolSize(NamedTuple):
    """Both are in target tokens."""

    offered: float
    mixed: float  # what one way buys, with the old pairs that it trains on beside that


def pool_size(config: Config) -> PoolSize:
    options = config[NAME]
    words = sum(_words(source, languages(config)) for source in config["data"]["pool"])
    budget = options["words"] or USUAL_SHARE * words
    return PoolSize(TOKENS_PER_WORD * words, TOKENS_PER_WORD * budget * (1 + options["replay"]))


def _words(source: Config, pair: tuple[str, str]) -> float:
    files = files_of(source)
    if files and all("path" in file for file in files):
        sentences = count_pairs(source, pair)
        sample = islice(read_source(source, pair, "replace"), SAMPLED_SENTENCES)
        sizes = [paid_words(sentence) for sentence, _ in sample]
        sentence_words = sum(sizes) / max(1, len(sizes))
    else:
        first, last = source.get("lines", [1, USUAL_SENTENCES])
        sentences = source.get("sentences", last - first + 1)
        sentence_words = USUAL_SENTENCE_WORDS
    return min(sentences, source.get("spread", sentences)) * sentence_words
