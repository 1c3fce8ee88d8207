"""Chooses sentences from the pool, and mixes their pairs with old ones to train on with."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, cycle

import numpy as np

from spa_nmt.common.artefacts import CHOSEN, split_prefix
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import link_or_copy, read_json, write_json
from spa_nmt.common.progress import log
from spa_nmt.corpora.binarised import Binarised, write_binarised
from spa_nmt.corpora.near_duplicates import NearDuplicates
from spa_nmt.pipeline.stages.binarising import MAX_SUBWORDS, IdPair, write_ids
from spa_nmt.pipeline.stages.sets import evenly_spaced
from spa_nmt.pipeline.stages.task import Result, Task
from spa_nmt.review.budget import paid_words, that_fit
from spa_nmt.tables.acquisition import USUAL_SHARE
from spa_nmt.text.tokenizer import SIDES, SUSPECT_UNKNOWN_RATE, Tokenizer
from spa_nmt.uncertainty.calibration import load_fitted
from spa_nmt.uncertainty.sequences import MEASURES, Context

SAMPLED_PAIRS = 500  # of the pool, to learn how many target subwords a word buys


def _budget(task: Task) -> int:
    """Returns the words that each way may buy."""
    offered = task.result(task["pool"])["words"]
    if task["words"] is None:
        return math.ceil(USUAL_SHARE * offered)
    if task["words"] >= offered:
        raise SpaError(
            f"acquisition.words is {task['words']:,}, and the pool offers {offered:,}, so there is "
            "nothing to choose.",
            "Lower it, or add to data.pool.",
        )
    return task["words"]


def choose(sentences: list[str], doubts: np.ndarray, words: int) -> list[int]:
    """Returns the places of the most doubtful sentences that fit in so many words, in that order.

    One that nearly repeats a more doubtful one that was taken is skipped.
    """

    def without_repeats(places: Iterable[int]) -> Iterator[int]:
        taken = NearDuplicates()
        for place in places:
            if not taken.has_one_near(sentences[place]):
                yield place
                if cost(place) <= words:
                    taken.add(sentences[place])

    def cost(place: int) -> int:
        return paid_words(sentences[place])

    ranked = np.argsort(-doubts, kind="stable").tolist()
    return list(that_fit(without_repeats(ranked), cost, words))


def _doubts(task: Task, count: int) -> np.ndarray:
    if not task.get("measure"):
        return np.random.default_rng(task["seed"]).random(count)
    context = Context(task["beam_temperature"])
    if task.get("calibration"):
        context = Context(context.temperature, *load_fitted(task.path(task["calibration"])))
        if context.calibration is None:
            raise SpaError(
                "data.valid is too small to calibrate ood_score.",
                "Add to it, or leave ood_score out of acquisition.by.",
            )
    measure = MEASURES[task["measure"]]
    doubts = [measure.doubt(record, context) for record in task.records(task["records"])]
    if None in doubts:
        raise SpaError(
            f"The model gives no {task['measure']}.", "Name another system under `acquisition`."
        )
    return np.array(doubts)


def choose_sentences(task: Task) -> Result:
    budget = _budget(task)
    pool = task.text_set(task["pool"])
    sentences = pool["sources"]
    doubts = _doubts(task, len(sentences))
    places = choose(sentences, doubts, budget)
    if not places:
        raise SpaError(
            f"No sentence of the pool fits in {budget:,} words.", "Raise acquisition.words."
        )
    chosen = [
        {
            "part": pool["places"][place][0],
            "line": pool["places"][place][1],
            "words": paid_words(sentences[place]),
            "score": float(doubts[place]) if task.get("measure") else None,
            "source": sentences[place],
            "place": place,
        }
        for place in places
    ]
    write_json(task.folder / CHOSEN, chosen)
    words = sum(sentence["words"] for sentence in chosen)
    if budget - words > max(map(paid_words, sentences)):
        log.warning(
            f"Warning: {task.job.label} found only {words:,} of {budget:,} words, since the rest "
            "of the pool nearly repeats them."
        )
    return {"sentences": len(chosen), "words": words}


def mix_bought(task: Task) -> Result:
    """Writes a data-bin of the bought pairs, and of old ones that all of a seed's ways share.

    Where nothing is bought, more old pairs take the place of the bought ones.
    """
    tokenizer = task.tokenizer()
    pool = task.text_set(task["pool"])
    chosen = read_json(task.path(f"{task['choice']}/{CHOSEN}")) if task["choice"] else []
    pairs = [_ids(tokenizer, pool, sentence["place"]) for sentence in chosen]
    bought = [pair for pair in pairs if max(map(len, pair)) <= MAX_SUBWORDS]

    _warn_of_unspellable(task, tokenizer, bought)

    budgets_of_old_pairs = task["replay"] if task["choice"] else task["replay"] + 1
    old_tokens = budgets_of_old_pairs * _budget(task) * _tokens_per_word(tokenizer, pool)
    old = _old_pairs(task, task.get("tokens") or math.ceil(old_tokens))
    write_ids(task.folder, tokenizer, chain(bought, old))
    sizes = _write_data_bin(task, tokenizer)
    return {
        "sentences": len(sizes),
        "bought": len(bought),
        "target_tokens": int(sizes.sum()) - len(sizes),  # without each sentence's end token
    }


def _warn_of_unspellable(task: Task, tokenizer: Tokenizer, bought: list[IdPair]) -> None:
    unknown = sum(target.count(tokenizer.special.unknown) for _, target in bought)
    tokens = sum(len(target) for _, target in bought)
    if unknown > SUSPECT_UNKNOWN_RATE * tokens:
        log.warning(
            f"Warning: {task.job.label}: {unknown / tokens:.0%} of the bought translations' "
            "subwords are not in the vocabulary, so the model will learn to write <unk>. Add "
            "some text of the pool's domain to data.train."
        )


def _ids(tokenizer: Tokenizer, pool: dict[str, list[str]], place: int) -> IdPair:
    source, reference = pool["sources"][place], pool["references"][place]
    return [tokenizer.source.encode(source), tokenizer.target.encode(reference)]


def _tokens_per_word(tokenizer: Tokenizer, pool: dict[str, list[str]]) -> float:
    """Returns the target subwords that come with one word of the pool's sources."""
    sample = evenly_spaced(list(range(len(pool["sources"]))), SAMPLED_PAIRS)
    tokens = sum(len(tokenizer.target.encode(pool["references"][place])) for place in sample)
    return tokens / sum(paid_words(pool["sources"][place]) for place in sample)


def _old_pairs(task: Task, tokens: int) -> Iterator[IdPair]:
    """Yields random training pairs until they have so many target tokens."""
    folder = task.path(task["corpus"])
    sources, targets = (Binarised(folder / split_prefix("train", side)) for side in SIDES)
    generator = np.random.default_rng(task["seed"])
    lines = generator.choice(len(sources), min(len(sources), tokens), replace=False)
    for line in cycle(lines):
        if tokens <= 0:
            return
        yield [sources[line], targets[line]]
        tokens -= targets.sizes[line]


def _write_data_bin(task: Task, tokenizer: Tokenizer) -> np.ndarray:
    """Makes the folder's ids into a data-bin, and returns the sizes of its targets.

    The dictionaries and the validation pairs are those of the whole corpus.
    """
    corpus = task.path(task["corpus"])
    for shared in (*corpus.glob("dict.*.txt"), *corpus.glob(f"{split_prefix('valid', '*')}.*")):
        link_or_copy(shared, task.folder / shared.name)
    sizes = {}
    for side, types in zip(SIDES, tokenizer.sizes, strict=True):
        ids_file, sizes_file = (task.folder / f"{side}.{suffix}" for suffix in ("ids", "sizes"))
        sizes[side] = np.fromfile(sizes_file, np.int32)
        write_binarised(task.folder / split_prefix("train", side), [ids_file], sizes[side], types)
        ids_file.unlink()
        sizes_file.unlink()
    return sizes["target"]
