"""Decides which units of a file are reviewed, and records the verdicts on them.

The rules are the same for every format. A person's approval or confirmation keeps its state. A mark
that was there already stays, until a person confirms the unit or its translation is replaced. A
doubt about a finished unit is only a note.
"""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

from spa_nmt.common.errors import Notice, SpaError
from spa_nmt.documents.base import Document, Policy, Unit
from spa_nmt.documents.languages import is_other_language
from spa_nmt.documents.notes import SEPARATOR, Review, reasons_not_in
from spa_nmt.review.findings import Finding, has_error, messages_of
from spa_nmt.review.reviewer import MOST_CHARACTERS
from spa_nmt.review.verdict import Verdict

ALREADY_MARKED = "already_marked"
PARTLY_TRANSLATED = Finding("partly_translated", "some of its segments are not translated yet")


@dataclass
class Outcome:
    """How often people's earlier work met our results. Outcomes can be added."""

    approved_with_findings: int = 0
    confirmed: int = 0
    withheld: int = 0  # finished PO entries that we made fuzzy
    doubted: int = 0  # finished units that got only a note
    not_translated: int = 0

    def __add__(self, other: "Outcome") -> "Outcome":
        return Outcome(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def lines(self, is_written: bool = True) -> list[Notice]:
        """Returns sentences for the summary. Some hold only if the file `is_written`."""
        lines = []
        if self.approved_with_findings:
            treatment = (
                "keep their state, and get only a note" if is_written else "keep their state"
            )
            text = (
                f"Approved by a person, but with findings: {self.approved_with_findings:,}. "
                f"They {treatment}."
            )
            lines.append(Notice(text, flag_advice="--recheck-approved marks them."))
        if self.confirmed:
            text = f"Confirmed by a person, and so not marked again: {self.confirmed:,}."
            lines.append(Notice(text))
        if self.withheld and is_written:
            text = (
                f"Finished entries that are now fuzzy: {self.withheld:,}. "
                "They will drop out of the .mo file until a person confirms them."
            )
            lines.append(Notice(text))
        if self.doubted and is_written:
            text = (
                f"Finished translations in doubt: {self.doubted:,}. "
                "They stay in use, and get only a note."
            )
            lines.append(Notice(text, flag_advice="--mark-doubts marks them."))
        if self.not_translated and is_written:
            text = (
                f"The model gave no translation for {self.not_translated:,}, "
                "which keep what they had."
            )
            lines.append(Notice(text))
        return lines


def units_to_review(document: Document, languages: tuple[str, str] = ("", "")) -> list[Unit]:
    """Returns the units that have a translation. Of several languages, it takes the given one."""
    return [unit for unit in units_in_language(document, languages) if unit.given_text]


def refuse_overlong(name: str, units: Iterable[Unit]) -> None:
    """Refuses a text that the reviewer's encoder would, so that no work is done in vain."""
    for unit in units:
        length = max(len(unit.source.text), len(unit.translation or unit.begun))
        if length > MOST_CHARACTERS:
            raise SpaError(
                f"{name}, line {unit.line}: a segment has {length:,} characters, and the limit is "
                f"{MOST_CHARACTERS:,}.",
                "Divide it into paragraphs.",
            )


def record_verdicts(
    document: Document, units: Sequence[Unit], verdicts: Sequence[Verdict], policy: Policy
) -> Outcome:
    """Marks units by the verdicts on them, and tells each verdict what the file already says."""
    outcome = Outcome()
    for unit, verdict in zip(units, verdicts, strict=True):
        locate(verdict, document, unit)
        record_verdict(document, unit, verdict, policy, outcome, is_ours=False)
    return outcome


def locate(verdict: Verdict, document: Document, unit: Unit) -> None:
    """Gives a verdict its unit's name, and as its `line` the unit's place, counting from 1."""
    verdict.line = (document.position_of(unit.key) or 0) + 1
    verdict.id = unit.id


def units_in_language(document: Document, languages: tuple[str, str]) -> list[Unit]:
    """Leaves out the parts of a file that are for other languages, if any part is for ours."""
    source, target = languages
    units = [unit for unit in document.units if not is_other_language(unit.languages[1], target)]
    others = other_targets(document.units, target)
    if others and units:
        document.warn(f"The parts of {document.name} that are for {others} are left alone.")
    elif others:
        document.warn(
            f"The target language of {document.name} is {others}, and not {target}. "
            "`spa review` judges a file in its own languages."
        )
        units = document.units
    for declared in dict.fromkeys(unit.languages[0] for unit in units):
        if is_other_language(declared, source):
            document.warn(
                f"The source language of {document.name} is {declared}, and not {source}."
            )
    return units


def other_targets(units: list[Unit], language: str) -> str:
    """Names the target languages, apart from this one, that these units are declared to have."""
    declared = dict.fromkeys(unit.languages[1] or "" for unit in units)
    return " and ".join(tag for tag in declared if is_other_language(tag, language))


def record_verdict(
    document: Document,
    unit: Unit,
    verdict: Verdict,
    policy: Policy,
    outcome: Outcome,
    is_ours: bool,
) -> None:
    """Marks one unit, and counts it in `outcome`.

    is_ours: whether our model has just written its translation.
    """
    if unit.confirmed and (policy.protects(unit) or not verdict.needs_review):
        verdict.clear()
        outcome.confirmed += 1
        return

    if unit.begun and not unit.translation:
        verdict.add(PARTLY_TRANSLATED)

    was_marked = unit.marked
    is_finished = not is_ours and document.is_finished(unit)
    is_only_doubt = not has_error(verdict.findings)
    if verdict.needs_review and policy.protects(unit):
        outcome.approved_with_findings += 1
    elif verdict.needs_review and is_finished and is_only_doubt and not policy.mark_doubts:
        outcome.doubted += 1
    elif verdict.needs_review:
        document.mark(unit, policy)
        if is_finished and document.withholds_marked:
            outcome.withheld += 1
        unit.approved = False
        unit.confirmed = False

    review = _review_of(verdict, policy)
    document.annotate(unit, review)
    if was_marked:
        _report_earlier_mark(unit, verdict, review)
    elif unit.marked:
        unit.mark_reasons = review.reasons


def _review_of(verdict: Verdict, policy: Policy) -> Review:
    findings = (finding for finding in verdict.findings if finding.code != ALREADY_MARKED)
    return Review(
        tuple(messages_of(findings)),
        error_score=verdict.error_score,
        quality=verdict.quality,
        risk=verdict.risk,
        unjudged=None if policy.only_checks else verdict.unjudged,
        has_passed_only_checks=policy.only_checks and bool(verdict.unjudged),
    )


def _report_earlier_mark(unit: Unit, verdict: Verdict, review: Review) -> None:
    verdict.needs_review = True
    if any(finding.code == ALREADY_MARKED for finding in verdict.findings):
        return
    message = "already marked for review"
    other_reasons = reasons_not_in(unit.mark_reasons, review.reasons)
    if other_reasons:
        message += f": {SEPARATOR.join(other_reasons)}"
    verdict.add(Finding(ALREADY_MARKED, message))
