"""Learns BPE and the dictionaries from the shards' word counts, or copies a pretrained model's."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from spa_nmt.common.files import write_text
from spa_nmt.models.huggingface.tokenizer import import_tokenizer as import_hub_tokenizer
from spa_nmt.pipeline.stages.task import Task, check_unchanged
from spa_nmt.text.dictionary import SPECIALS, Dictionary
from spa_nmt.text.fairseq import import_tokenizer, write_settings
from spa_nmt.text.moses import TextSettings
from spa_nmt.text.prompts import Prompt
from spa_nmt.text.subwords import BytePairs, learn_codes
from spa_nmt.text.tokenizer import SIDES

MAX_WORD_TYPES = 200_000  # BPE is learnt from the commonest words, to bound its time and memory


def vocabulary(task: Task) -> None:
    languages = tuple(task["languages"])
    model = task.hub_model()
    if model and task.get("prompt"):
        from spa_nmt.models.adapted import tokenizer  # which needs transformers

        tokenizer.import_tokenizer(task.folder, model, languages, Prompt.of(task["prompt"]))
        return
    if model:
        files = model.small_files()
        import_hub_tokenizer(task.folder, files, languages, task["prefix"], model.about())
        return
    settings = TextSettings(**task["text"])
    if task.get("files"):
        import_tokenizer(task.folder, languages, settings, _checked_paths(task))
        return
    if task["joint_bpe"]:
        _learn_dictionary(task, SIDES)
    else:
        for side in SIDES:
            _learn_dictionary(task, [side])
    write_settings(task.folder, languages, settings)


def _checked_paths(task: Task) -> dict[str, list[str]]:
    """Returns the paths of the user's dictionaries and codes, by their kind."""
    paths_by_kind = {}
    for kind, files in task.job.context["files"].items():
        for file in files:
            check_unchanged(file)
        paths_by_kind[kind] = [file["path"] for file in files]
    return paths_by_kind


def _learn_dictionary(task: Task, sides: Sequence[str]) -> None:
    """Learns one set of codes and one dictionary, which these sides share."""
    count_files = [
        task.path(f"{shard}/{side}.counts") for shard in task["shards"] for side in sides
    ]
    commonest = heapq.nlargest(MAX_WORD_TYPES, _word_counts(count_files), key=itemgetter(1))
    codes = learn_codes(dict(commonest), task["bpe_merges"])
    for side in sides:
        write_text(task.folder / f"{side}.codes", codes)

    byte_pairs = BytePairs(task.folder / f"{sides[0]}.codes")
    piece_counts: Counter[str] = Counter()
    for word, count in _word_counts(count_files):
        for piece in byte_pairs.split([word]):
            piece_counts[piece] += count
    # A preflight's few pairs would give a far smaller output layer than the real model has.
    for number in range(len(SPECIALS) + len(piece_counts), task.get("filled_to", 0)):
        piece_counts.setdefault(f"unused{number}", 0)
    dictionary = Dictionary.from_counts(piece_counts, task["max_types"])
    for side in sides:
        write_text(task.folder / f"{side}.dict", dictionary.dumps())


def _word_counts(paths: list[Path]) -> Iterator[tuple[str, int]]:
    """Adds up sorted files of words and their counts, without holding them in memory."""
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("rb")) for path in paths]
        entries_by_file = [(line.decode().split(" ") for line in file) for file in files]
        for word, entries in groupby(heapq.merge(*entries_by_file), key=itemgetter(0)):
            yield word, sum(int(count) for _, count in entries)
