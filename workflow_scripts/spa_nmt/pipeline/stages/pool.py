"""Makes data.pool into the sentences that are on offer, and a test set of their domain."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from spa_nmt.common.artefacts import SET
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import write_json
from spa_nmt.common.progress import log
from spa_nmt.corpora.cleaning import text_fault
from spa_nmt.corpora.near_duplicates import NearDuplicates
from spa_nmt.pipeline.stages.sets import evenly_spaced, found_in_training
from spa_nmt.pipeline.stages.task import Result, Task
from spa_nmt.review.budget import paid_words

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 1000


class Offer(NamedTuple):
    """One sentence of the pool."""

    part: int  # which of the pool's sources has it, from 1
    line: int  # among those that were read from that source, from 1
    source: str
    reference: str | None

    @property
    def text_fault(self) -> str | None:
        target = self.source if self.reference is None else self.reference
        return text_fault(self.source, target, drop_copies=False)


def _offers(task: Task) -> Iterator[Offer]:
    for part, ref in enumerate(task["parts"], 1):
        text = task.text_set(ref)
        references = text["references"] or [None] * len(text["sources"])
        for line, pair in enumerate(zip(text["sources"], references, strict=True), 1):
            yield Offer(part, line, *pair)


def _write_set(task: Task, offers: list[Offer]) -> None:
    references = [offer.reference for offer in offers]
    text = {
        "sources": [offer.source for offer in offers],
        "references": None if None in references else references,
        "places": [[offer.part, offer.line] for offer in offers],
    }
    write_json(task.folder / SET, text)


def hold_out(task: Task) -> None:
    """Takes a test set from the pool, at even steps. `gather_pool` then leaves it out."""
    usable = [offer for offer in _offers(task) if not offer.text_fault]
    trained_on = found_in_training(task, [offer.source for offer in usable])
    usable = [offer for offer in usable if offer.source not in trained_on]
    count = min(int(HELD_OUT_SHARE * len(usable)), MOST_HELD_OUT)
    if not count:
        raise SpaError(
            f"data.pool has {len(usable)} usable pairs that are not in data.train, too few to "
            "hold out a test set.",
            "Add some, or name a set in acquisition.test.",
        )
    _write_set(task, [usable[place] for place in evenly_spaced(list(range(len(usable))), count)])


def gather_pool(task: Task) -> Result:
    """Leaves out what nobody should pay for, and what would spoil a test."""
    offers = list(_offers(task))
    trained_on = found_in_training(task, [offer.source for offer in offers])
    evaluated = NearDuplicates(
        sentence for ref in task["sets"] for sentence in task.text_set(ref)["sources"]
    )

    def fault_of(offer: Offer) -> str | None:
        words = paid_words(offer.source)
        if fault := offer.text_fault:
            return fault
        if not 0 < words <= task["max_words"]:
            return "too_long" if words else "empty"
        if offer.source in trained_on:
            return "in_training"
        return "near_an_evaluation_set" if evaluated.has_one_near(offer.source) else None

    faults = [fault_of(offer) for offer in offers]
    kept = [offer for offer, fault in zip(offers, faults, strict=True) if not fault]
    dropped = dict(Counter(filter(None, faults)))
    if not kept:
        raise SpaError(
            f"No sentence of data.pool is left to choose from ({dropped}).",
            "Give it text that is in neither data.train nor an evaluation set.",
        )
    _write_set(task, kept)
    words = sum(paid_words(offer.source) for offer in kept)
    log.info(f"The pool has {len(kept):,} sentences, {words:,} words; dropped: {dropped or 'none'}")
    return {"sentences": len(kept), "words": words, "dropped": dropped}
