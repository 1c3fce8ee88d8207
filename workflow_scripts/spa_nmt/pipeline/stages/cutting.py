"""Divides the judged corpus into the pairs that are trained on and those that are dropped."""

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic
from spa_nmt.common.progress import Ticker, log
from spa_nmt.corpora import cutting
from spa_nmt.corpora.cutting import LEVELS, Census, Cut
from spa_nmt.pipeline.plan.filter_jobs import DROPPED
from spa_nmt.pipeline.stages.risk_file import (
    FIRST_PASS,
    REVIEWER,
    SOURCE_ONLY,
    UNJUDGED,
    RiskLine,
    read_risks,
)
from spa_nmt.pipeline.stages.sides import corpus_writer, read_pairs
from spa_nmt.pipeline.stages.task import Result, Task
from spa_nmt.review.codes import MEANING_CODES
from spa_nmt.review.serialising import table_line
from spa_nmt.tables.filtering import BINS, Example, FilterSummary

COLUMNS = ("source", "translation", "risk", "findings", "basis")
EXAMPLES = 5  # of each kind
_JUDGED = (FIRST_PASS, REVIEWER)


class _Highest:
    """Keeps the few different pairs with the highest scores. Of equal ones, the first stay."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, list[str], RiskLine]] = []

    def offer(self, score: int, pair: list[str], line: RiskLine) -> None:
        is_full = len(self._heap) == EXAMPLES
        if (is_full and score <= self._heap[0][0]) or (score, pair, line) in self._heap:
            return
        (heapq.heapreplace if is_full else heapq.heappush)(self._heap, (score, pair, line))

    def examples(self) -> list[Example]:
        return [
            Example(source, target, line.level / LEVELS, line.codes)
            for _, (source, target), line in sorted(self._heap, reverse=True)
        ]


def _risk_lines(task: Task) -> Iterator[RiskLine]:
    for shard in task["shards"]:
        yield from read_risks(task.path(shard))


def _group(line: RiskLine) -> int:
    return cutting.group_of(line.words, has_fault=not MEANING_CODES.issuperset(line.codes.split()))


def _count(task: Task) -> tuple[Census, Counter[str], Counter[str]]:
    """Returns the census of the judged pairs, and all the pairs by their basis and by code."""
    census = cutting.empty_census()
    bases: Counter[str] = Counter()
    codes: Counter[str] = Counter()
    for line in _risk_lines(task):
        bases[line.basis] += 1
        if line.basis in _JUDGED:
            census[_group(line), line.level] += 1
            if line.codes:
                codes.update(line.codes.split())
    return census, bases, codes


def _drops(task: Task, census: Census, unjudged: int, threshold: float) -> Census:
    """The pairs that were not judged are dropped in any case, and so count among the worst."""
    if task.get("max_risk") is not None:
        return cutting.drops_over(census, task["max_risk"])
    kept_count = round(task["keep"] * (int(census.sum()) + unjudged))
    return cutting.drops_to_keep(census, kept_count, threshold)


def cut_corpus(task: Task) -> Result:
    """Reads the risks twice and the text once, and holds neither."""
    collected = task.result(task["corpus"])
    census, bases, codes = _count(task)
    threshold = task.result(task["shards"][0])["threshold"]
    drops = _drops(task, census, bases[UNJUDGED], threshold)
    if drops.sum() == census.sum():
        raise SpaError(
            f"data.filter drops all {collected['pairs'] - bases[SOURCE_ONLY]:,} pairs.",
            "Check that the two sides line up and are in their languages, or raise the limit.",
        )
    written, examples = _write(task, Cut(census, drops), collected["pairs"])
    kept = census - drops
    summary = FilterSummary(
        threshold=threshold,
        bases=dict(bases),
        codes=dict(codes.most_common()),
        kept_by_risk=_by_bin(kept),
        dropped_by_risk=_by_bin(drops),
        kept_by_length=cutting.by_length(kept),
        dropped_by_length=cutting.by_length(drops),
        **examples,
    )
    log.info(f"{summary.sentence()} The others are in {task.root / 'filter' / DROPPED}.")
    for warning in summary.warnings():
        log.warning(warning)
    dropped: Counter[str] = Counter(collected["dropped"])
    dropped += Counter(risk=int(drops.sum()), unjudged=bases[UNJUDGED])
    return {**written, "dropped": dropped, "summary": summary.stored()}


def _by_bin(pairs: Census) -> list[int]:
    starts = np.arange(BINS) * LEVELS // BINS
    return np.add.reduceat(pairs.sum(0), starts).tolist()


def _write(task: Task, cut: Cut, pair_count: int) -> tuple[Result, dict[str, Any]]:
    """Returns what later jobs need to know of the kept pairs, and the examples for the report."""
    worst_kept = _Highest()
    best_dropped = _Highest()
    worst_dropped = _Highest()
    tick = Ticker()
    with (
        corpus_writer(task.folder) as kept,
        atomic(task.folder / DROPPED) as partial,
        partial.open("w", encoding="utf-8", newline="") as dropped,
    ):
        dropped.write(table_line(COLUMNS, "\t"))
        pairs = zip(read_pairs(task.path(task["corpus"])), _risk_lines(task), strict=True)
        for done, (pair, line) in enumerate(pairs):
            tick(f"{task.job.label}: {done:,} of {pair_count:,} pairs")
            if line.basis == SOURCE_ONLY:
                kept.write(*pair)
            elif line.basis == UNJUDGED:
                dropped.write(table_line((*pair, None, line.codes, line.basis), "\t"))
            elif cut.drops(_group(line), line.level):
                risk = line.level / LEVELS
                dropped.write(table_line((*pair, risk, line.codes, line.basis), "\t"))
                best_dropped.offer(-line.level, pair, line)
                worst_dropped.offer(line.level, pair, line)
            else:
                kept.write(*pair)
                worst_kept.offer(line.level, pair, line)
    examples = {
        "worst_kept": worst_kept.examples(),
        "best_dropped": best_dropped.examples(),
        "worst_dropped": worst_dropped.examples(),
    }
    return {"pairs": kept.pairs, "bookmarks": kept.bookmarks}, examples
