"""The training corpus, streamed: read, tokenise in shards, learn BPE, binarise in shards, join."""

import heapq
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from spa_nmt.common.artefacts import UNIGRAMS, split_prefix
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic, file_hash, value_hash, write_text
from spa_nmt.common.progress import Ticker, log
from spa_nmt.data.binarised import Binarised, id_type, write_binarised
from spa_nmt.data.cleaning import Tally, filter_warnings, length_fault, text_fault
from spa_nmt.data.sources import READER_VERSION, read_source, source_name
from spa_nmt.pipeline.config.inputs import has_references
from spa_nmt.pipeline.stages.task import Result, Task, check_unchanged
from spa_nmt.text import huggingface
from spa_nmt.text.dictionary import Dictionary
from spa_nmt.text.fairseq import import_tokenizer, write_settings
from spa_nmt.text.moses import Moses, TextSettings
from spa_nmt.text.subwords import BytePairs, learn_codes
from spa_nmt.text.tokenizer import SIDES, Tokenizer, warn_of_unknowns

MAX_SUBWORDS = 512  # in a training sentence
MAX_WORD_TYPES = 200_000  # BPE is learnt from the commonest, which bounds its time and memory


@contextmanager
def side_writers(folder: Path, suffix: str) -> Iterator[list[Any]]:
    with ExitStack() as stack:
        paths = [stack.enter_context(atomic(folder / f"{side}.{suffix}")) for side in SIDES]
        yield [stack.enter_context(path.open("wb")) for path in paths]


def read_pairs(folder: Path, first: int = 0, last: int | None = None) -> Iterator[list[str]]:
    with (
        (folder / "source.txt").open("rb") as sources,
        (folder / "target.txt").open("rb") as targets,
    ):
        for pair in islice(zip(sources, targets, strict=True), first, last):
            yield [line[:-1].decode() for line in pair]


def collect(task: Task) -> Result:
    counts: Counter[str] = Counter()
    tick = Ticker()
    with side_writers(task.folder, "txt") as (sources, targets):
        for described in task.sources():
            tally, paired = Tally(source_name(described)), has_references(described)
            pairs = read_source(described, tuple(task["languages"]), "replace")
            for number, (source, target) in enumerate(pairs, described.get("lines", [1])[0]):
                fault = (
                    text_fault(source, target, task["drop_copies"])
                    if paired
                    else text_fault(source, source, False)
                )
                tally.add(number, source, target, fault)
                counts[fault or "kept"] += 1
                if not fault:
                    sources.write(f"{source}\n".encode())
                    targets.write(f"{target if paired else ''}\n".encode())
                    if counts["kept"] % 100_000 == 0:
                        tick(f"read {counts['kept']:,} pairs")
            tally.check(task.config["text"]["max_dropped"])
    return {"pairs": counts.pop("kept", 0), "dropped": counts, "reader": READER_VERSION}


def tokenise(task: Task) -> Result:
    settings = TextSettings(**task["text"])
    tools: Sequence[Any] = (
        task.tokenizer().sides
        if task["vocabulary"]
        else [Moses(code, settings) for code in task["languages"]]
    )
    (index, shards), collected = task["shard"], task.result(task["corpus"])
    dropped = Counter(collected["dropped"] if index == 0 else {})
    words: list[Counter[str]] = [Counter(), Counter()]
    first, last = (collected["pairs"] * n // shards for n in (index, index + 1))
    tick = Ticker()
    with side_writers(task.folder, "txt") as outputs:
        for done, pair in enumerate(read_pairs(task.path(task["corpus"]), first, last)):
            tick(f"{task.job.label}: {done:,} of {last - first:,} pairs")
            sides = [tool.words(text) for tool, text in zip(tools, pair, strict=True)]
            if fault := length_fault(
                len(sides[0]), len(sides[1]), task["max_words"], task["max_ratio"]
            ):
                dropped[fault] += 1
                continue
            for side, counts, out in zip(sides, words, outputs, strict=True):
                counts.update(side)
                out.write(f"{' '.join(side)}\n".encode())
    with side_writers(task.folder, "counts") as outputs:
        for counts, out in zip(words, outputs, strict=True):
            out.writelines(f"{word} {counts[word]}\n".encode() for word in sorted(counts))
    return {"dropped": dropped}


def _word_counts(paths: list[Path]) -> Iterator[tuple[str, int]]:
    """The sum of sorted count files, without holding them."""
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("rb")) for path in paths]
        entries = heapq.merge(*((line.decode().split(" ") for line in file) for file in files))
        for word, group in groupby(entries, key=lambda entry: entry[0]):
            yield word, sum(int(count) for _, count in group)


def vocabulary(task: Task) -> None:
    languages = tuple(task["languages"])
    if model := task.hub_model():
        huggingface.import_tokenizer(
            task.folder, model.small_files(), languages, task["prefix"], model.about()
        )
        return
    settings = TextSettings(**task["text"])
    if task.get("files"):
        files = task.job.context["files"]
        for file in (file for found in files.values() for file in found):
            check_unchanged(file)
        import_tokenizer(
            task.folder,
            languages,
            settings,
            {k: [f["path"] for f in found] for k, found in files.items()},
        )
        return
    for sides in [SIDES] if task["joint_bpe"] else [(side,) for side in SIDES]:
        paths = [task.path(f"{shard}/{side}.counts") for shard in task["shards"] for side in sides]
        commonest = heapq.nlargest(MAX_WORD_TYPES, _word_counts(paths), key=lambda entry: entry[1])
        codes = learn_codes(dict(commonest), task["bpe_merges"])
        for side in sides:
            write_text(task.folder / f"{side}.codes", codes)
        subwords, pieces = BytePairs(task.folder / f"{sides[0]}.codes"), Counter[str]()
        for word, count in _word_counts(paths):
            for piece in subwords.split([word]):
                pieces[piece] += count
        for side in sides:
            write_text(
                task.folder / f"{side}.dict",
                Dictionary.from_counts(pieces, task["max_types"]).dumps(),
            )
    write_settings(task.folder, languages, settings)


def _write_ids(folder: Path, known: Tokenizer, pairs: Iterator[list[list[int]]]) -> int:
    """Raw ids and their sentences' sizes. Returns how many pairs were too long."""
    types = list(map(id_type, known.sizes))
    sizes, too_long = [array("i"), array("i")], 0
    with side_writers(folder, "ids") as outputs:
        for pair in pairs:
            if max(map(len, pair)) > MAX_SUBWORDS:
                too_long += 1
                continue
            for ids, dtype, own, out in zip(pair, types, sizes, outputs, strict=True):
                out.write(np.array(ids, dtype).tobytes())
                own.append(len(ids))
    with side_writers(folder, "sizes") as outputs:
        for own, out in zip(sizes, outputs, strict=True):
            own.tofile(out)
    return too_long


def binarise(task: Task) -> Result:
    known = task.tokenizer()
    pairs = (
        [side.word_ids(text.split(" ")) for side, text in zip(known.sides, pair, strict=True)]
        for pair in read_pairs(task.path(task["shard"]))
    )
    too_long = _write_ids(task.folder, known, pairs)
    return {"dropped": Counter(task.result(task["shard"])["dropped"]) + Counter(too_long=too_long)}


def _id_counts(corpus: Binarised, size: int) -> np.ndarray:
    blocks = (corpus.ids[start : start + (1 << 22)] for start in range(0, len(corpus.ids), 1 << 22))
    return sum((np.bincount(block, minlength=size) for block in blocks), np.zeros(size, np.int64))


def merge(task: Task) -> Result:
    known, valid = task.tokenizer(), task.text_set(task["valid"])
    dropped = sum((Counter(task.result(part)["dropped"]) for part in task["parts"]), Counter[str]())
    pairs = zip(valid["sources"], valid["references"], strict=True)
    _write_ids(
        task.folder, known, ([known.source.encode(s), known.target.encode(t)] for s, t in pairs)
    )
    result: Result = {"dropped": dropped}
    for name, side in zip(SIDES, known.sides, strict=True):
        write_text(task.folder / f"dict.{name}.txt", side.fairseq_dictionary())
        for split, parts in (
            ("valid", [task.folder]),
            ("train", list(map(task.path, task["parts"]))),
        ):
            sizes = np.concatenate(
                [np.fromfile(part / f"{name}.sizes", np.int32) for part in parts]
            )
            if not len(sizes):
                raise SpaError(
                    f"No pair of data.{split} is left after cleaning ({dict(dropped)}). Check its files."
                )
            ids = [part / f"{name}.ids" for part in parts]
            write_binarised(task.folder / split_prefix(split, name), ids, sizes, len(side.symbols))
        for suffix in ("ids", "sizes"):
            (task.folder / f"{name}.{suffix}").unlink()
        counts = _id_counts(Binarised(task.folder / split_prefix("train", name)), len(side.symbols))
        tokens = int(counts.sum()) - len(sizes)
        result |= {
            "sentences": len(sizes),
            f"{name}_tokens": tokens,
            f"{name}_unknown": int(counts[known.special.unknown]),
        }
        result[f"{name}_types"] = len(side.symbols)
        warn_of_unknowns(f"the training {name}", int(counts[known.special.unknown]), tokens)
        if name == "source":
            with atomic(task.folder / UNIGRAMS) as partial, partial.open("wb") as out:
                np.save(out, counts)
    log.info(f"The corpus has {result['sentences']:,} pairs; dropped: {dict(dropped) or 'none'}")
    for warning in filter_warnings(len(sizes), dropped, task.config["text"]["max_dropped"]):
        log.warning(f"\n{warning}\n")
    result["corpus_hash"] = value_hash(
        [file_hash(task.folder / f"{split_prefix('train', side)}.bin") for side in SIDES]
    )
    result["dictionary_hash"] = value_hash([side.symbols for side in known.sides])
    return result
