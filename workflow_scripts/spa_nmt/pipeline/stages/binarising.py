"""Turns tokenised shards into ids, and joins them into the files that fairseq trains on."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path

import numpy as np

from spa_nmt.common.artefacts import UNIGRAMS, split_prefix
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic, file_hash, value_hash, write_text
from spa_nmt.common.progress import log
from spa_nmt.corpora.binarised import Binarised, id_type, write_binarised
from spa_nmt.corpora.cleaning import filter_warnings
from spa_nmt.pipeline.stages.sides import read_pairs, side_writers
from spa_nmt.pipeline.stages.task import Result, Task
from spa_nmt.text.tokenizer import NO_TOKEN, SIDES, Tokenizer, warn_of_unknowns

MAX_SUBWORDS = 512  # on either side of a training pair
IDS_PER_BLOCK = 1 << 22

IdPair = list[list[int]]  # the ids of a source, and those of its target


def binarise(task: Task) -> Result:
    tokenizer = task.tokenizer()
    pairs: Iterable[IdPair] = (
        [tokenizer.source.word_ids(source.split(" ")), tokenizer.target.word_ids(target.split(" "))]
        for source, target in read_pairs(task.path(task["shard"]))
    )
    if task.get("tokens"):
        pairs = _cut_or_repeated(pairs, task["tokens"])
    too_long = write_ids(task.folder, tokenizer, pairs)
    return {"dropped": Counter(task.result(task["shard"])["dropped"]) + Counter(too_long=too_long)}


def _cut_or_repeated(pairs: Iterable[IdPair], tokens: int) -> Iterator[IdPair]:
    """Yields pairs until they would fill batches of so many tokens, for a preflight."""
    for pair in cycle(pairs):
        yield pair
        tokens -= max(map(len, pair))
        if tokens <= 0:
            return


def write_ids(folder: Path, tokenizer: Tokenizer, pairs: Iterable[IdPair]) -> int:
    """Writes each side's ids end to end, and its sentences' sizes. Returns the pairs too long."""
    id_types = [id_type(size) for size in tokenizer.sizes]
    sizes_by_side = [array("i"), array("i")]
    too_long = 0
    with side_writers(folder, "ids") as files:
        for pair in pairs:
            if max(map(len, pair)) > MAX_SUBWORDS:
                too_long += 1
                continue
            for ids, dtype, sizes, file in zip(pair, id_types, sizes_by_side, files, strict=True):
                file.write(np.array(ids, dtype).tobytes())
                sizes.append(len(ids))
    with side_writers(folder, "sizes") as files:
        for sizes, file in zip(sizes_by_side, files, strict=True):
            sizes.tofile(file)
    return too_long


def merge(task: Task) -> Result:
    """Writes fairseq's data-bin, and returns the counts that the tables report of the corpus."""
    tokenizer = task.tokenizer()
    dropped: Counter[str] = Counter()
    for part in task["parts"]:
        dropped += task.result(part)["dropped"]

    valid = task.text_set(task["valid"])
    valid_pairs = (
        [tokenizer.source.encode(source), tokenizer.target.encode(reference)]
        for source, reference in zip(valid["sources"], valid["references"], strict=True)
    )
    write_ids(task.folder, tokenizer, valid_pairs)
    parts_by_split = {"valid": [task.folder], "train": [task.path(ref) for ref in task["parts"]]}

    result: Result = {"dropped": dropped}
    for side, side_tokenizer in zip(SIDES, tokenizer.sides, strict=True):
        types = len(side_tokenizer.symbols)
        write_text(task.folder / f"dict.{side}.txt", side_tokenizer.fairseq_dictionary())
        for split, parts in parts_by_split.items():
            sizes = np.concatenate(
                [np.fromfile(part / f"{side}.sizes", np.int32) for part in parts]
            )
            if not len(sizes):
                raise SpaError(
                    f"No pair of data.{split} is left after cleaning ({dict(dropped)}).",
                    "Check its files.",
                )
            id_files = [part / f"{side}.ids" for part in parts]
            write_binarised(task.folder / split_prefix(split, side), id_files, sizes, types)
        (task.folder / f"{side}.ids").unlink()
        (task.folder / f"{side}.sizes").unlink()
        result |= _count_side(task.folder, side, types, tokenizer.special.unknown)

    log.info(f"The corpus has {result['sentences']:,} pairs; dropped: {dict(dropped) or 'none'}")
    if not task.is_preflight:  # whose corpus was cut to size, so that shares of it mean nothing
        most_dropped = task.config["text"]["max_dropped"]
        for warning in filter_warnings(result["sentences"], dropped, most_dropped):
            log.warning(f"\n{warning}\n")
    train_files = [task.folder / f"{split_prefix('train', side)}.bin" for side in SIDES]
    result["corpus_hash"] = value_hash([file_hash(path) for path in train_files])
    result["dictionary_hash"] = value_hash([side.symbols for side in tokenizer.sides])
    return result


def _count_side(folder: Path, side: str, types: int, unknown_id: int) -> Result:
    """Counts one side of the training text. For the source it also saves each id's count."""
    corpus = Binarised(folder / split_prefix("train", side))
    id_counts = np.zeros(types, np.int64)
    for start in range(0, len(corpus.ids), IDS_PER_BLOCK):
        id_counts += np.bincount(corpus.ids[start : start + IDS_PER_BLOCK], minlength=types)
    tokens = int(id_counts.sum()) - len(corpus)  # without each sentence's end token
    unknown = 0 if unknown_id == NO_TOKEN else int(id_counts[unknown_id])
    warn_of_unknowns(f"the training {side}", unknown, tokens)
    if side == "source":
        with atomic(folder / UNIGRAMS) as partial, partial.open("wb") as file:
            np.save(file, id_counts)
    return {
        "sentences": len(corpus),
        f"{side}_tokens": tokens,
        f"{side}_unknown": unknown,
        f"{side}_types": types,
    }
