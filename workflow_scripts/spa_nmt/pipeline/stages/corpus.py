"""Reads, cleans and tokenises the training text, without ever holding it in memory."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from spa_nmt.common.progress import Ticker
from spa_nmt.corpora.cleaning import Tally, length_fault, text_fault
from spa_nmt.corpora.sources import READER_VERSION, read_source, source_name
from spa_nmt.pipeline.config.basics import Config
from spa_nmt.pipeline.config.inputs import has_references
from spa_nmt.pipeline.stages.sides import corpus_writer, read_pairs, side_writers
from spa_nmt.pipeline.stages.task import Result, Task
from spa_nmt.segments.words import count_words
from spa_nmt.text.moses import Moses, TextSettings

# A preflight keeps fewer pairs than this, but among so few a couple of faults would stop it.
PAIRS_CHECKED_IN_PREFLIGHT = 5000


def collect(task: Task) -> Result:
    """Joins the usable pairs of all sources. Text without a target gets empty lines for one."""
    dropped: Counter[str] = Counter()
    tick = Ticker()
    with corpus_writer(task.folder) as kept:
        for source in task.sources():
            limit = kept.pairs + task.get("pairs_per_source", math.inf)
            for source_text, target_text in _usable_pairs(task, source, dropped):
                if kept.pairs < limit:
                    kept.write(source_text, target_text)
                    tick(f"read {kept.pairs:,} pairs")
    return {
        "pairs": kept.pairs,
        "dropped": dropped,
        "reader": READER_VERSION,
        "bookmarks": kept.bookmarks,
    }


def _usable_pairs(
    task: Task, source: Config, dropped: Counter[str]
) -> Iterator[tuple[str, str | None]]:
    """Counts the other pairs in `dropped`, and stops the job if there are too many of them."""
    tally = Tally(source_name(source))
    has_target = has_references(source)
    pairs = read_source(source, tuple(task["languages"]), "replace")
    if task.get("pairs_per_source"):
        pairs = islice(pairs, PAIRS_CHECKED_IN_PREFLIGHT)
    first_line = source["lines"][0] if "lines" in source else 1
    for line, (source_text, target_text) in enumerate(pairs, first_line):
        if has_target:
            fault = text_fault(source_text, target_text, task["drop_copies"])
        else:
            fault = text_fault(source_text, source_text, drop_copies=False)
        tally.add(line, source_text, target_text, fault)
        if fault:
            dropped[fault] += 1
        else:
            yield source_text, target_text if has_target else ""
    tally.check(task.config["text"]["max_dropped"])


def inherited_drops(task: Task) -> dict[str, int]:
    """Returns what was dropped before the text was cut into shards. The first shard carries it."""
    shard_index, _ = task["shard"]
    return task.result(task["corpus"])["dropped"] if shard_index == 0 else {}


def tokenise(task: Task) -> Result:
    """Splits one shard into words, applies the length filters, and counts each side's words."""
    splitters = _word_splitters(task)
    collected = task.result(task["corpus"])
    shard = task.shard_range(collected["pairs"])
    pairs = read_pairs(task.path(task["corpus"]), shard, collected.get("bookmarks", []))
    dropped = Counter(inherited_drops(task))
    word_counts: list[Counter[str]] = [Counter(), Counter()]
    tick = Ticker()
    with side_writers(task.folder, "txt") as files:
        for done, pair in enumerate(pairs):
            tick(f"{task.job.label}: {done:,} of {len(shard):,} pairs")
            sides = [splitter.words(text) for splitter, text in zip(splitters, pair, strict=True)]
            source_words, target_words = (_length(task, words) for words in sides)
            fault = length_fault(source_words, target_words, task["max_words"], task["max_ratio"])
            if fault:
                dropped[fault] += 1
                continue
            for words, counts, file in zip(sides, word_counts, files, strict=True):
                counts.update(words)
                file.write(f"{' '.join(words)}\n".encode())
    with side_writers(task.folder, "counts") as files:
        for counts, file in zip(word_counts, files, strict=True):
            file.writelines(f"{word} {counts[word]}\n".encode() for word in sorted(counts))
    return {"dropped": dropped}


def _length(task: Task, words: list[str]) -> int:
    """By its spaces alone, a Japanese or a Thai sentence would be one word long."""
    return count_words(" ".join(words)) if task.get("words_in_any_script") else len(words)


def _word_splitters(task: Task) -> Sequence[Any]:
    """Returns an object with a `words` method for each side: the pretrained model's, or Moses."""
    if task["vocabulary"]:
        return task.tokenizer().sides
    settings = TextSettings(**task["text"])
    return [Moses(language, settings) for language in task["languages"]]
