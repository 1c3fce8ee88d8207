"""`Reviewer`, which says which translations are wrong."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spa_nmt.common.errors import SpaError, check_number
from spa_nmt.common.extras import require_extras
from spa_nmt.common.files import file_hash
from spa_nmt.common.languages import english_name, resolve
from spa_nmt.common.progress import log
from spa_nmt.documents.labels import Labels
from spa_nmt.review import language
from spa_nmt.review.adaptation import check_sound_count, fit_adaptation
from spa_nmt.review.checks import run_checks, source_language
from spa_nmt.review.checks.messages.alike import with_like_forms
from spa_nmt.review.codes import COPY_CODES, check_codes
from spa_nmt.review.examination import Examination
from spa_nmt.review.findings import Finding, Languages, errors_first
from spa_nmt.review.glossary import Glossary
from spa_nmt.review.head import SHIPPED, Head
from spa_nmt.review.judges.base import Judge, Question
from spa_nmt.review.judges.cascade import Cascade, Referral, open_judge
from spa_nmt.review.meaning.languages import encoder_knows
from spa_nmt.review.meaning.text import ReadablePair
from spa_nmt.review.risks import Assessment, Opinion, assess, threshold_at
from spa_nmt.review.scale import RATES
from spa_nmt.review.signals import ModelSignals
from spa_nmt.review.switches import switched_off
from spa_nmt.review.verdict import Verdict
from spa_nmt.segments.segment import Segment
from spa_nmt.segments.streams import MOST_WINDOW, Text, segment_pairs, windows

if TYPE_CHECKING:
    from spa_nmt.review.cache import PairCache
    from spa_nmt.review.meaning.passages import Passage, PassageComparer

PathLike = str | os.PathLike[str]
SegmentPair = tuple[Segment, Segment]

WINDOW = 256  # pairs that are judged together
MOST_CHARACTERS = 200_000  # of one text
MOST_RATE = 0.5
_CHUNK_CHARACTERS = 30_000  # of the pairs whose states are held at once
_MOST_NOTE_CHARACTERS = 500
_MOST_NOTES = 8  # of one string, that a judge is given
_WITHOUT_THE_EXTRA = "`spa review --no-meaning` does without them."


class _Case(NamedTuple):
    """All that `judge` is given about one pair."""

    source: Segment
    translation: Segment
    signals: ModelSignals | None
    checked: list[Finding] | None


class Reviewer:
    """Judges translations in any language pair. Threads may share it.

    encoder: a folder with a copy of LaBSE. By default it is downloaded, once.
    glossary: a table or a TBX file of terms.
    false_alarm_rate: about this share of sound translations is marked.
    precision: int8 or fp32, for the encoder.
    head: a file from `spa calibrate --labels` or `adapt`, in the place of the shipped head.
    meaning: with False, the encoder and the language identifier are left out.
    ignore: the codes of findings that are never given.
    device: cuda or cuda:N runs the encoder on a GPU, in fp32. That needs torch.
    cache: with True, what is learnt of each pair is kept on disk for later runs.
    judge: a larger model for the rows that we doubt most: a `MetricX`, or the address of an
        OpenAI-compatible server, to which their text is then sent.
    judge_model: the name by which that server knows its model.
    judge_share: the most of a call's rows that go to the judge. By default about 30% of the sound
        ones go, and at most half of all.
    """

    def __init__(
        self,
        encoder: PathLike | None = None,
        glossary: PathLike | None = None,
        false_alarm_rate: float = 0.05,
        precision: str = "int8",
        threads: int | None = None,
        head: PathLike | None = None,
        meaning: bool = True,
        ignore: Iterable[str] = (),
        device: str = "cpu",
        cache: bool = False,
        judge: Judge | str | None = None,
        judge_model: str | None = None,
        judge_share: float | None = None,
    ) -> None:
        check_number("The false-alarm rate", false_alarm_rate, float(RATES[0]), MOST_RATE)
        self._ignored = frozenset(ignore)
        check_codes(self._ignored)
        self.meaning = meaning
        self.false_alarm_rate = false_alarm_rate
        head_file = SHIPPED if head is None else Path(head)
        self._head = Head.load(head_file)
        self.glossary = None if glossary is None else Glossary.load(Path(glossary))
        self.cascade: Cascade | None = None
        if judge is not None:
            chosen = open_judge(judge, judge_model) if isinstance(judge, str) else judge
            self.cascade = Cascade(chosen, judge_share, false_alarm_rate, cache)
        self._warned_of: set[str] = set()
        self._comparer: PassageComparer | None = None
        if meaning:
            require_extras("Checking meaning", "review", flag_advice=_WITHOUT_THE_EXTRA)
            from spa_nmt.review.meaning import passages

            self._comparer = passages.PassageComparer(
                self._head, encoder, precision, threads, device
            )
        self._keeps_cache = cache
        self._cache = self._open_cache(head_file)

    def review(
        self,
        sources: Iterable[Text],
        translations: Iterable[Text],
        source_lang: str,
        target_lang: str,
    ) -> list[Verdict]:
        """Returns one verdict for each pair, in order."""
        window = MOST_WINDOW if self.cascade else WINDOW  # A judge's share is of all the pairs.
        return list(self.review_stream(sources, translations, source_lang, target_lang, window))

    def review_stream(
        self,
        sources: Iterable[Text],
        translations: Iterable[Text],
        source_lang: str,
        target_lang: str,
        window: int = WINDOW,
    ) -> Iterator[Verdict]:
        """Works as `review` does, holding only `window` pairs at a time."""
        source_tag, target_tag = (resolve(tag) if tag else "" for tag in (source_lang, target_lang))
        lines = count(1)
        for some_pairs in windows(segment_pairs(sources, translations), window):
            for verdict in self.judge(some_pairs, (source_tag, target_tag)):
                verdict.line = next(lines)
                yield verdict

    def judge(
        self,
        pairs: Sequence[SegmentPair],
        languages: Languages,
        signals: Sequence[ModelSignals | None] | None = None,
        checked: Sequence[list[Finding]] | None = None,
    ) -> list[Verdict]:
        """Returns a verdict for each source and translation, with `line` left at 0.

        signals: a translating model's figures for each pair.
        checked: each pair's findings so far, from a caller that has run the plain checks itself.
        """
        verdicts, referrals = self.rank(pairs, languages, signals, checked)
        if self.cascade:
            self.cascade.decide(referrals, len(verdicts))
        return verdicts

    def rank(
        self,
        pairs: Sequence[SegmentPair],
        languages: Languages,
        signals: Sequence[ModelSignals | None] | None = None,
        checked: Sequence[list[Finding]] | None = None,
    ) -> tuple[list[Verdict], list[Referral]]:
        """Returns our own verdicts, and those of them that `cascade.decide` should revise."""
        cases = [
            _Case(*pair, signals[place] if signals else None, checked[place] if checked else None)
            for place, pair in enumerate(pairs)
        ]
        examinations = self._recall_or_examine(cases, languages)
        verdicts = []
        referrals = []
        for pair, examination in zip(pairs, examinations, strict=True):
            verdicts.append(self._verdict(pair, languages, examination))
            if referral := self._referral(pair, languages, verdicts[-1], examination.opinion):
                referrals.append(referral)
        return verdicts, referrals

    def check(self, source: Segment, translation: Segment, languages: Languages) -> list[Finding]:
        """Runs only the plain checks and the glossary, which is quick enough for each keystroke."""
        findings = run_checks(source, translation, languages)
        findings = self._with_glossary(findings, (source, translation), languages)
        return errors_first(self._heeded(findings, source))

    def silenced_codes(self, source: Segment) -> frozenset[str]:
        """Returns the codes that are ignored, and those that the source's own flags switch off."""
        return self._ignored | switched_off(source.flags)

    @property
    def meaning_threshold(self) -> float:
        """A pair is marked if its risk by the encoder alone is higher."""
        return threshold_at(self._head.sound_risks("meaning"), self.false_alarm_rate)

    def meaning_risks(
        self, pairs: Sequence[SegmentPair], languages: Languages
    ) -> list[float | None]:
        """Returns each pair's risk by the encoder alone, or None where that has nothing to say."""
        return [assessment.own_risk for assessment in self._assess(pairs, languages, None)]

    def adapt(
        self,
        labels: Labels,
        languages: Languages,
        path: PathLike,
        acceptable: float | None = None,
        signals: Sequence[ModelSignals | None] | None = None,
    ) -> tuple[float, float]:
        """Fits the head to people's judgements, writes it to `path`, and uses it from now on.

        Translations no worse than `acceptable` count as sound. The head is adapted only for the
        evidence given here: with or without the encoder, and with or without signals. Returns the
        risk's Pearson correlation with the labels' badness before, and cross-validated after.
        A judge reads all of the translations, and the join of its penalty is fitted too.
        """
        sound = ~labels.bad(acceptable)
        check_sound_count(sound)
        pairs = list(segment_pairs(labels.sources, labels.translations))
        assessments = list(self._assess(pairs, languages, signals))
        best_evidence = max(assessments, key=lambda assessment: assessment.feature_count).evidence
        if best_evidence is None and not self.meaning:
            raise SpaError(
                "There is nothing to adapt without the encoder or a model.", "Give either."
            )
        if best_evidence is None:
            reason = self._why_unjudged(assessments[0].pair, languages)
            raise SpaError(f"There is no risk to adapt, since {reason}.")
        used = np.array([assessment.evidence == best_evidence for assessment in assessments])
        if not used.all():
            log.info(
                f"{(~used).sum():,} labelled rows have no risk of that kind, and are left out."
            )
        check_sound_count(sound[used])
        worst = [assessments[place].worst_part for place in np.flatnonzero(used)]
        shipped_risks = np.array([part.shipped_risk for part in worst])
        quality = np.array(labels.quality)
        badness = ((quality.max() - quality) / np.ptp(quality))[used]
        features = np.stack([part.features for part in worst])
        targets = (badness, sound[used], labels.groups()[used])
        fitted, unseen_risks = fit_adaptation(shipped_risks, features, *targets)
        head = replace(self._head, adaptations={**self._head.adaptations, best_evidence: fitted})
        # A join that was fitted to the old risk does not suit the new one.
        joins = {kind: kept for kind, kept in head.joins.items() if kind != best_evidence}
        if self.cascade:
            questions = [self._question(pairs[place], languages) for place in np.flatnonzero(used)]
            join, unseen_risks = self.cascade.fitted_join(questions, unseen_risks, *targets)
            joins[best_evidence] = {self.cascade.judge.name: join}
        head = replace(head, joins=joins)
        head.save(Path(path))
        self._head = head
        self._cache = self._open_cache(Path(path))
        before, after = np.corrcoef([badness, shipped_risks, unseen_risks])[0, 1:]
        return float(before), float(after)

    def _with_glossary(
        self, findings: list[Finding], pair: SegmentPair, languages: Languages
    ) -> list[Finding]:
        """Adds its findings, and drops those of a copy or a language that only its terms cause."""
        if not self.glossary:
            return findings
        if any(finding.code in COPY_CODES for finding in findings):
            excused = set(COPY_CODES) - self._codes_beyond_terms(self.glossary, pair, languages)
            findings = [finding for finding in findings if finding.code not in excused]
        return _joined(findings, self.glossary.findings(*pair, languages))

    def _codes_beyond_terms(
        self, glossary: Glossary, pair: SegmentPair, languages: Languages
    ) -> set[str]:
        without_terms = glossary.without_terms(*pair, languages)
        if without_terms == pair:
            return set(COPY_CODES)
        findings = run_checks(*without_terms, languages)
        if self.meaning:
            findings += language.language_findings(*without_terms, languages)
        return {finding.code for finding in findings}

    def _heeded(self, findings: list[Finding], source: Segment) -> list[Finding]:
        silenced = self.silenced_codes(source)
        return [finding for finding in findings if finding.code not in silenced]

    def _open_cache(self, head: Path) -> "PairCache | None":
        if not self._keeps_cache or not self._comparer:
            return None
        from spa_nmt.review.cache import PairCache

        return PairCache(f"{self._comparer.encoder.identity} {file_hash(head)}")

    def _recall_or_examine(self, cases: list[_Case], languages: Languages) -> list[Examination]:
        if not self._cache or not cases:
            return list(self._examine(cases, languages))
        self._encoder_reads(languages)  # for its warning, which belongs in every run
        keys = [repr((case, languages, self.false_alarm_rate)) for case in cases]
        known = {key: Examination.from_json(kept) for key, kept in self._cache.get(keys).items()}
        new = {key: case for key, case in zip(keys, cases, strict=True) if key not in known}
        known.update(zip(new, self._examine(list(new.values()), languages), strict=True))
        self._cache.put({key: known[key].to_json() for key in new})
        return [known[key] for key in keys]

    def _examine(self, cases: list[_Case], languages: Languages) -> Iterator[Examination]:
        pairs = [(case.source, case.translation) for case in cases]
        assessments = self._assess(pairs, languages, [case.signals for case in cases])
        for (source, translation, _, checked), assessment in zip(cases, assessments, strict=True):
            findings = run_checks(source, translation, languages) if checked is None else checked
            if self.meaning:
                findings = with_language_findings(findings, source, translation, languages)
            opinion = assessment.opinion(self.false_alarm_rate)
            is_unjudged = opinion.risk is None
            reason = self._why_unjudged(assessment.pair, languages) if is_unjudged else None
            yield Examination(findings, opinion, reason)

    def _verdict(
        self, pair: SegmentPair, languages: Languages, examination: Examination
    ) -> Verdict:
        source, translation = pair
        findings = self._with_glossary(examination.findings, pair, languages)
        findings = self._heeded(findings, source)  # a silenced one must not lift the risk
        risk, findings = examination.opinion.conclude(findings)
        verdict = Verdict(0, source.text, translation.text, risk, saw_meaning=self.meaning)
        verdict.add(*self._heeded(findings, source))
        if risk is None:
            verdict.unjudged = examination.why_unjudged
        return verdict

    def _referral(
        self, pair: SegmentPair, languages: Languages, verdict: Verdict, opinion: Opinion
    ) -> Referral | None:
        if not self.cascade or not self.cascade.refers(verdict, opinion):
            return None
        if not ReadablePair.of(*pair).can_differ_in_meaning:
            return None
        joins = self._head.joins.get(opinion.evidence, {}) if opinion.evidence else {}
        join = joins.get(self.cascade.judge.name)
        question = self._question(pair, languages)
        return Referral(verdict, question, opinion, join, self.silenced_codes(pair[0]))

    def _question(self, pair: SegmentPair, languages: Languages) -> Question:
        source, translation = pair
        notes = tuple(note[:_MOST_NOTE_CHARACTERS] for note in source.notes[:_MOST_NOTES])
        terms = self.glossary.rules_in_words(source, languages) if self.glossary else []
        return Question(source.text, translation.text, languages, notes, source.number, (*terms,))

    def _why_unjudged(self, pair: ReadablePair, languages: Languages) -> str:
        if pair.is_copy:
            return "it is a copy of the source, and the language that it should be in is not known"
        if not all(pair.sides_with_words):
            return "only one side has words"
        if not self.meaning:
            return "meaning is not checked, and no model gave a score"
        unknown_names = [english_name(tag) for tag in _unknown_to_encoder(languages)]
        if unknown_names:
            return f"the encoder does not know {' or '.join(unknown_names)}"
        return "the encoder cannot read the text"

    def _assess(
        self,
        pairs: Sequence[SegmentPair],
        languages: Languages,
        signals: Sequence[ModelSignals | None] | None,
    ) -> Iterator[Assessment]:
        signals_left = iter(signals or [None] * len(pairs))
        for chunk in _chunks(pairs):
            readable = [ReadablePair.of(*with_like_forms(*pair, languages)) for pair in chunk]
            for pair, passages in zip(readable, self._passages(readable, languages), strict=True):
                yield assess(self._head, pair, languages, passages, next(signals_left))

    def _passages(self, pairs: list[ReadablePair], languages: Languages) -> list[list["Passage"]]:
        if not self._comparer or not self._encoder_reads(languages):
            return [[] for _ in pairs]
        longest = max(len(text) for pair in pairs for text in pair.texts)
        if longest > MOST_CHARACTERS:
            raise SpaError(
                f"A segment has {longest:,} characters, and the limit is {MOST_CHARACTERS:,}.",
                "Divide it into paragraphs.",
            )
        texts = [pair.texts if pair.can_differ_in_meaning else ("", "") for pair in pairs]
        return self._comparer.compare(texts, languages)

    def _encoder_reads(self, languages: Languages) -> bool:
        unknown = _unknown_to_encoder(languages)
        for tag in unknown:
            if tag not in self._warned_of:
                self._warned_of.add(tag)
                log.warning(
                    f"Warning: the encoder does not know {english_name(tag)}, so meaning is not "
                    "checked. The other checks still run."
                )
        return not unknown


def _joined(known: list[Finding], further: list[Finding]) -> list[Finding]:
    return known + [finding for finding in further if finding not in known]


def with_language_findings(
    known: list[Finding], source: Segment, translation: Segment, languages: Languages
) -> list[Finding]:
    further = language.language_findings(source, translation, languages)
    if all(finding.code != source_language.CODE for finding in known):
        further += language.source_findings(source, languages[0])
    return _joined(known, further)


def _unknown_to_encoder(languages: Languages) -> list[str]:
    """Gives a language that is not stated the benefit of the doubt."""
    return [tag for tag in dict.fromkeys(languages) if tag and not encoder_knows(tag)]


def _chunks(pairs: Sequence[SegmentPair]) -> Iterator[Sequence[SegmentPair]]:
    start = 0
    characters = 0
    for stop, (source, translation) in enumerate(pairs, 1):
        characters += len(source.text) + len(translation.text)
        if characters > _CHUNK_CHARACTERS or stop == len(pairs):
            yield pairs[start:stop]
            start = stop
            characters = 0
