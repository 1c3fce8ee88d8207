"""Passes the verdicts of `spa review` through the baseline and the gate, to the report's rows."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from spa_nmt.cli.judging import Batch, Recorder
from spa_nmt.cli.review_inputs import Material
from spa_nmt.documents.base import Unit
from spa_nmt.review.baseline import UNJUDGED, Baseline
from spa_nmt.review.budget import IN_BUDGET
from spa_nmt.review.gate import MISSING, Gate, as_doubts
from spa_nmt.review.reports.rows import Located
from spa_nmt.review.reviewer import Reviewer
from spa_nmt.review.verdict import Verdict


class GatedRecorder(Recorder):
    """Records what is left once the accepted is taken out, and counts what fails."""

    def __init__(
        self, options: Namespace, reviewer: Reviewer, gate: Gate, baseline: Baseline | None
    ) -> None:
        super().__init__(options)
        self._reviewer = reviewer
        self._gate = gate
        self._baseline = baseline
        self._accepts_all: bool = options.update_baseline
        asks_about_meaning = any(
            [options.reviewer, options.model, options.judge, gate.fails_unjudged]
        )
        self._policy = replace(self._policy, only_checks=not asks_about_meaning)
        self._counts = Counter[str]()

    @property
    def has_failed(self) -> bool:
        return bool(self._counts["failed"] or self._failed_unjudged)

    @property
    def _failed_unjudged(self) -> int:
        return self._counts["unjudged"] if self._gate.fails_unjudged else 0

    def rows(self, batches: Iterable[Batch], materials: list[Material]) -> Iterator[Located]:
        """Yields a row for each verdict, and then for each missing translation."""
        for batch in self.recorded(map(self._screened, batches)):
            for unit, verdict in zip(batch.units, batch.verdicts, strict=True):
                yield self._row(batch.material, unit, verdict)
        for material in materials:
            for unit in material.missing:
                verdict = Verdict(unit.line, unit.source.text, "", findings=[MISSING], id=unit.id)
                self._silence(material, unit, verdict)
                if verdict.findings:
                    self._counts["missing"] += 1
                    yield self._row(material, unit, verdict)

    def fails(self, row: Located) -> bool:
        """Says whether a row fails the review, by a finding or for want of a judgement."""
        return row.fails or (row.awaits_judgement and self._gate.fails_unjudged)

    def closing_lines(self) -> Iterator[str]:
        """Yields sentences on what was missing or accepted, and last on what fails."""
        if count := self._counts["missing"]:
            yield f"Missing translations: {count:,}."
        if count := self._counts["silenced"]:
            errors = self._counts["silenced errors"]
            yield f"Findings that the baseline accepts: {count:,}, with {errors:,} of them errors."
        if count := self._failed_unjudged:
            yield (
                f"Failed, as they were not judged: {count:,} segments. Have a person confirm "
                "them, or add --allow-unjudged to rely on the plain checks."
            )
        if count := self._counts["failed"]:
            yield f"Failed on {','.join(self._gate.fail_on)}: {count:,} of the segments."

    def _screened(self, batch: Batch) -> Batch:
        """Comes before the budget and the marks, so that what is accepted gets neither."""
        for unit, verdict in zip(batch.units, batch.verdicts, strict=True):
            if unit.group in batch.material.withheld_groups:
                verdict.findings = as_doubts(verdict.findings)
            if not unit.confirmed:  # whose doubts need no place in the baseline
                self._silence(batch.material, unit, verdict)
        return batch

    def _is_settled(self, material: Material, unit: Unit, verdict: Verdict) -> bool:
        is_accepted = bool(self._accepted(material, unit)) and not verdict.findings
        return is_accepted or super()._is_settled(material, unit, verdict)

    def _mark(self, batch: Batch) -> None:
        """A confirmation ends the doubts about a string, but its program would still break."""
        errors = [
            [finding for finding in verdict.findings if finding.is_error]
            for verdict in batch.verdicts
        ]
        super()._mark(batch)
        for unit, verdict, its_errors in zip(batch.units, batch.verdicts, errors, strict=True):
            if not verdict.findings:
                verdict.add(*its_errors)
            self._silence(batch.material, unit, verdict)  # the file's marks are findings too

    def _silence(self, material: Material, unit: Unit, verdict: Verdict) -> None:
        verdict.drop(self._reviewer.silenced_codes(unit.source))
        if self._baseline is None or not (verdict.findings or verdict.unjudged):
            return
        if self._accepts_all:
            codes = {finding.code for finding in verdict.findings} - {IN_BUDGET.code}
            if self._awaits_judgement(material, unit, verdict):
                codes.add(UNJUDGED)
            self._baseline.accept(material.name, unit, codes)
        accepted = self._accepted(material, unit)
        silenced = [finding for finding in verdict.findings if finding.code in accepted]
        self._counts["silenced"] += len(silenced)
        self._counts["silenced errors"] += sum(finding.is_error for finding in silenced)
        verdict.drop(accepted)

    def _accepted(self, material: Material, unit: Unit) -> frozenset[str]:
        return self._baseline.accepted(material.name, unit) if self._baseline else frozenset()

    def _awaits_judgement(self, material: Material, unit: Unit, verdict: Verdict) -> bool:
        if not verdict.unjudged or self._policy.only_checks or self._policy.protects(unit):
            return False
        return UNJUDGED not in self._accepted(material, unit)

    def _row(self, material: Material, unit: Unit, verdict: Verdict) -> Located:
        verdict.line = unit.line  # which an editor can follow
        fails = any(map(self._gate.fails, verdict.findings))
        awaits_judgement = self._awaits_judgement(material, unit, verdict)
        self._counts["failed"] += fails
        self._counts["unjudged"] += awaits_judgement
        key = "" if unit.id in (unit.source.text, unit.source.other_form) else unit.id
        return Located(material.name, verdict, key, fails, awaits_judgement)
