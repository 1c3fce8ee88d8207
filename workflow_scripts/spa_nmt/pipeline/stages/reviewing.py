"""Has the reviewer judge the training pairs: first a sample of them, and then each shard."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json, write_json
from spa_nmt.common.progress import Ticker, log
from spa_nmt.corpora.cutting import level_of
from spa_nmt.pipeline.plan.filter_jobs import CHARACTERS_PER_TOKEN, FIT, SAMPLE_PAIRS
from spa_nmt.pipeline.plan.folders import PROGRESS
from spa_nmt.pipeline.stages import risk_file
from spa_nmt.pipeline.stages.risk_file import RiskLine, RiskWriter
from spa_nmt.pipeline.stages.sides import read_pairs
from spa_nmt.pipeline.stages.task import Result, Task, check_unchanged
from spa_nmt.review.first_pass import FirstPass
from spa_nmt.review.sieve import Judgement, Sieve, TextPair
from spa_nmt.segments.streams import windows
from spa_nmt.segments.words import count_words

WINDOW = 512  # pairs that are judged together, and then saved
WARMING_PAIRS = 30


def _sieve(task: Task) -> Sieve:
    """It takes a GPU only if the job was given one, since most of the work is a core's."""
    device = "cpu"
    if task.gpus:
        from spa_nmt.pipeline.stages.devices import job_device  # A CPU does without torch.

        device = job_device(task).type
    head = task.job.context["head"]
    if head:
        check_unchanged(head)
    encoder = Path(task.job.context["encoder"])
    if not encoder.is_dir():
        raise SpaError(
            f"This node cannot see LaBSE in {encoder}.",
            "Set HF_HOME to a folder that the nodes share, and run again.",
        )
    source_lang, target_lang = task["languages"]
    head_path = Path(head["path"]) if head else None
    return Sieve((source_lang, target_lang), encoder, head_path, task.threads, device)


def _count_tokens(task: Task, pairs: Sequence[TextPair]) -> None:
    characters = sum(len(target) for _, target in pairs)
    task.meter.count_tokens(len(pairs) + round(characters / CHARACTERS_PER_TOKEN))


def fit_first_pass(task: Task) -> None:
    sieve = _sieve(task)
    sample = _sample(read_pairs(task.path(task["corpus"])))
    with task.meter.working():
        fitted = sieve.fit(sample)
    _count_tokens(task, sample)
    if not fitted:
        log.warning(
            "Warning: too little of the corpus's sample is sound to fit a first pass, so the "
            "whole reviewer reads every pair. Check that the two sides line up."
        )
    write_json(task.folder / FIT, fitted and fitted.stored())


def _sample(pairs: Iterator[list[str]]) -> list[TextPair]:
    """Draws evenly from all the pairs that have a target, and returns them in their order."""
    generator = random.Random(0)
    drawn: list[tuple[int, TextPair]] = []
    translated = ((source, target) for source, target in pairs if target)
    for number, pair in enumerate(translated):
        if number < SAMPLE_PAIRS:
            drawn.append((number, pair))
        elif (place := int(generator.random() * (number + 1))) < SAMPLE_PAIRS:
            drawn[place] = number, pair
    return [pair for _, pair in sorted(drawn)]


def review_pairs(task: Task) -> Result:
    sieve = _sieve(task)
    stored = task["first_pass"] and read_json(task.path(task["first_pass"]))
    fitted = FirstPass.from_stored(stored) if stored else None
    corpus = task.path(task["corpus"])
    collected = task.result(task["corpus"])
    shard = task.shard_range(collected["pairs"])
    if task.is_preflight:  # the first pairs load models, which would count against the speed
        swapped = [(target, source) for source, target in read_pairs(corpus, range(WARMING_PAIRS))]
        _risk_lines(sieve, fitted, swapped)

    writer = RiskWriter(task.folder)
    if writer.pairs:
        log.info(f"{task.job.label}: going on after {writer.pairs:,} pairs")
    pairs = read_pairs(corpus, shard[writer.pairs :], collected.get("bookmarks", []))
    tick = Ticker()
    for window in windows(((source, target) for source, target in pairs), WINDOW):
        with task.meter.working():
            writer.append(_risk_lines(sieve, fitted, window))
        _count_tokens(task, window)
        tick(f"{task.job.label}: {writer.pairs:,} of {len(shard):,} pairs")
    return {"threshold": sieve.threshold, "scratch": [PROGRESS]}


def _risk_lines(sieve: Sieve, fitted: FirstPass | None, pairs: list[TextPair]) -> list[RiskLine]:
    judgements = iter(sieve.judge([(source, target) for source, target in pairs if target], fitted))
    return [_risk_line(source, next(judgements) if target else None) for source, target in pairs]


def _risk_line(source: str, judgement: Judgement | None) -> RiskLine:
    words = count_words(source)
    if judgement is None:
        return RiskLine(risk_file.SOURCE_ONLY, 0, words, "")
    codes = " ".join(judgement.codes)
    if judgement.risk is None:
        return RiskLine(risk_file.UNJUDGED, 0, words, codes)
    basis = risk_file.FIRST_PASS if judgement.is_estimate else risk_file.REVIEWER
    return RiskLine(basis, level_of(judgement.risk), words, codes)
