"""Joins the evidence about one translation into its risk, and the findings that explain it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spa_nmt.review.findings import Finding, Languages
from spa_nmt.review.head import Head
from spa_nmt.review.meaning.pointing import meaning_findings, unpaired_findings
from spa_nmt.review.meaning.text import ReadablePair
from spa_nmt.review.scale import Evidence, SoundRisks, foreign_language
from spa_nmt.review.shares import share_at_length
from spa_nmt.review.signals import ModelSignals
from spa_nmt.segments.words import count_words

if TYPE_CHECKING:  # the encoder's code is loaded only by those who use it
    from spa_nmt.review.meaning.passages import Passage

HEAD_SHARE = 0.85  # of the false alarms that were asked for; the checks raise the rest
CHECK_RISK = 0.3  # how far a check's finding moves the risk towards 1
# These say that a model could not read the source. They call for review, but prove no fault.
_ABOUT_THE_SOURCE = ("source_truncated", "source_not_utf8", "unknown_source_tokens")
MODEL_DOUBTS = Finding("model_doubts", "the translating model finds this translation unlikely")


def threshold_at(sound: SoundRisks, false_alarm_rate: float) -> float:
    """Returns the risk over which a pair is marked, for a whole review to have this rate."""
    return sound.threshold(HEAD_SHARE * false_alarm_rate)


class Part(NamedTuple):
    """A passage of a translation, or all of it where there is only a model's word to go by."""

    risk: float
    shipped_risk: float  # before any adaptation
    features: np.ndarray  # what an adaptation reads
    passage: "Passage | None"


class Opinion(NamedTuple):
    """What the head makes of a pair, before the checks have their say.

    Without evidence there is no threshold, and no risk unless the checks can see all of the pair.
    """

    risk: float | None
    threshold: float | None
    unpaired: list[Finding]  # sentences that have no counterpart
    explanations: list[Finding]  # of a risk over the threshold
    evidence: Evidence | None = None
    sound_share: float | None = None  # of the sound translations, those with a higher risk

    def conclude(self, findings: list[Finding]) -> tuple[float | None, list[Finding]]:
        """Returns the risk, and the checks' findings with the head's after them.

        A fault that a check found lifts the risk over the threshold.
        """
        findings = findings + self.unpaired
        risk = self.risk
        if self.threshold is None or risk is None:
            return (1.0 if has_fault(findings) else risk), findings
        if has_fault(findings):
            least = self.threshold + CHECK_RISK * (1 - self.threshold)
            risk = least + (1 - least) * risk
        return risk, findings + [
            finding for finding in self.explanations if not _is_covered(finding, findings)
        ]


@dataclass(frozen=True)
class Assessment:
    pair: ReadablePair
    languages: Languages
    evidence: Evidence | None = None
    parts: tuple[Part, ...] = ()
    sound: SoundRisks | None = None
    prose_levels: Sequence[float] = ()  # if `sound` holds only for short strings

    @property
    def worst_part(self) -> Part:
        return max(self.parts, key=lambda part: part.risk)

    @property
    def feature_count(self) -> int:
        return len(self.parts[0].features) if self.parts else 0

    @property
    def own_risk(self) -> float | None:
        """The risk by the evidence alone, in which the checks have no part."""
        return self.sound.worst_of([part.risk for part in self.parts]) if self.sound else None

    @property
    def _checks_suffice(self) -> bool:
        """Whether a copy is a name or a loan word depends on the language that it should be in."""
        is_copy_in_known_language = self.pair.is_copy and bool(self.languages[1])
        return is_copy_in_known_language or not any(self.pair.sides_with_words)

    def opinion(self, rate: float) -> Opinion:
        """Returns what the evidence says at a false-alarm rate."""
        risk = self.own_risk
        if self.sound is None or risk is None:
            return Opinion(0.0 if self._checks_suffice else None, None, [], [])
        threshold = threshold_at(self.sound, rate)
        explanations = self._explanations(threshold) if risk > threshold else []
        unpaired = self._unpaired_sentences()
        share = self.sound.share_over(risk)
        if self.prose_levels:
            words = count_words(self.pair.texts[0])
            share = share_at_length(self.sound, self.prose_levels, risk, words)
        return Opinion(risk, threshold, unpaired, explanations, self.evidence, share)

    def _unpaired_sentences(self) -> list[Finding]:
        passages = [part.passage for part in self.parts if part.passage]
        return [
            finding for passage in passages for finding in unpaired_findings(passage, self.pair)
        ]

    def _explanations(self, threshold: float) -> list[Finding]:
        passages = [part.passage for part in self.parts if part.passage and part.risk > threshold]
        if not passages:
            return [MODEL_DOUBTS]
        return [finding for passage in passages for finding in meaning_findings(passage, self.pair)]


def has_fault(findings: list[Finding]) -> bool:
    """Says whether any of the findings is about the translation."""
    return any(finding.code not in _ABOUT_THE_SOURCE for finding in findings)


def _is_covered(explanation: Finding, findings: list[Finding]) -> bool:
    """Says whether a check has already said something more exact about the same words."""
    span = explanation.span
    if span is None or explanation.code == "meaning_differs":
        return bool(findings)
    return any(
        other.side == span.side and other.start <= span.start and span.stop <= other.stop
        for other in (finding.span for finding in findings if finding.span)
    )


def assess(
    head: Head,
    pair: ReadablePair,
    languages: Languages,
    passages: list["Passage"],
    signals: ModelSignals | None,
) -> Assessment:
    if not passages and not (signals and pair.can_differ_in_meaning):
        return Assessment(pair, languages)
    evidence: Evidence = "signals"
    if passages:
        evidence = "both" if signals else "meaning"
    scale = head.scales[evidence]
    adaptation = head.adaptations.get(evidence)
    signal_features = signals.features() if signals else np.empty(0)
    source = pair.texts[0]

    def part(passage: "Passage | None") -> Part:
        if passage:
            words = count_words(source[slice(*passage.span(0))])
            features = np.concatenate([passage.compared.logits, signal_features])
            all_features = np.concatenate([features, passage.compared.summary])
        else:
            words = count_words(source)
            features = all_features = signal_features
        shipped_risk = scale.risk(features, words, foreign_language(languages))
        risk = adaptation.risk(shipped_risk, all_features) if adaptation else shipped_risk
        return Part(risk, shipped_risk, all_features, passage)

    parts = tuple(map(part, passages)) or (part(None),)
    prose_levels = head.prose_levels if evidence == "meaning" and not adaptation else ()
    return Assessment(pair, languages, evidence, parts, head.sound_risks(evidence), prose_levels)
