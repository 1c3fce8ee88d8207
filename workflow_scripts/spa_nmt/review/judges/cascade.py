"""Chooses the translations that a judge reads, and revises their verdicts by its rulings.

A row is referred by a threshold on its own risk. Of the rows at hand, only so many are then read.
Until labels have adapted its join, a judge must pass a trial, and can only add to our doubts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spa_nmt.common.errors import RemoteError, SpaError, check_number
from spa_nmt.common.extras import require_extras
from spa_nmt.common.progress import log
from spa_nmt.remote.addresses import is_address
from spa_nmt.review.adaptation import Adaptation
from spa_nmt.review.codes import MEANING_CODES
from spa_nmt.review.findings import Finding, has_error
from spa_nmt.review.judges.base import Judge, NoRuling, Question, Ruling
from spa_nmt.review.judges.joining import MIDDLE, adapted_risk, fit_join, joined_risk, tempered
from spa_nmt.review.judges.trial import USUAL_ALLOWANCE, excused_penalty, why_failed
from spa_nmt.review.risks import Opinion, has_fault
from spa_nmt.review.verdict import Verdict

# These three hold where the user gives no share.
USUAL_SOUND_SHARE = 0.3  # of sound rows, those whose risk is over the threshold
USUAL_MOST_SHARE = 0.5  # of all rows
USUAL_FEW_ROWS = 20  # so many cost too little to be limited
_UNRANKED_RISK = MIDDLE / 2  # stands for ours where we have none
_FAULT_LIFT = 0.01  # of the way from the threshold to 1, for a mark that the judge did not give
_JUDGE_DOUBTS = Finding("judge_doubts", "the judge finds this translation faulty")


def open_judge(address: str, model: str | None) -> Judge:
    """Returns the judge at an address, which only the user may have given."""
    if not is_address(address):
        raise SpaError(
            "The judge is not an address such as http://localhost:8000/v1.",
            "For a model on this machine, give `spa_nmt.MetricX(NAME)`.",
        )
    require_extras("A judge", "review")
    from spa_nmt.review.judges.language_model import LanguageModelJudge

    return LanguageModelJudge(address, model)


@dataclass(frozen=True)
class Referral:
    """A verdict that waits for the judge."""

    verdict: Verdict
    question: Question
    opinion: Opinion
    join: Adaptation | None  # if labels have adapted one to this judge
    silenced: frozenset[str]


class Cascade:
    """share: of the rows at hand, the most that the judge reads.

    It also sets the threshold, at the risk that this share of sound translations exceeds.
    """

    def __init__(
        self, judge: Judge, share: float | None, false_alarm_rate: float, cache: bool
    ) -> None:
        from spa_nmt.review.judges.docket import Docket  # whose cache is slow to import

        self.judge = judge
        self.docket = Docket(judge, cache)
        self._false_alarm_rate = false_alarm_rate
        if share is None:  # Each sound row that is read is a chance for a false alarm.
            self._sound_share = min(USUAL_SOUND_SHARE, false_alarm_rate / USUAL_ALLOWANCE)
            self._most_share = USUAL_MOST_SHARE
            self._few_rows = USUAL_FEW_ROWS
        else:
            check_number("The judge's share", share, 0, 1)
            self._sound_share = self._most_share = share
            self._few_rows = 0

    def refers(self, verdict: Verdict, opinion: Opinion) -> bool:
        """Says whether a row is for the judge, as are all that we mark or cannot rank.

        A certain error is the exception, since no ruling would save that row.
        """
        if has_error(verdict.findings):
            return False
        if verdict.needs_review or opinion.sound_share is None:
            return True
        return opinion.sound_share < self._sound_share or self._sound_share == 1

    def decide(self, referrals: Sequence[Referral], row_count: int) -> None:
        """Asks the judge about the referrals from so many rows, and changes their verdicts."""
        referrals = self._within_share(referrals, row_count)
        if not all(referral.join for referral in referrals):
            self._refuse_poor_judge()
        rulings = self.docket.rulings([referral.question for referral in referrals])
        for referral, ruling in zip(referrals, rulings, strict=True):
            if isinstance(ruling, NoRuling):
                referral.verdict.judge_failure = ruling.reason
            else:
                self._revise(referral, ruling)

    def fitted_join(
        self,
        questions: Sequence[Question],
        own_risks: np.ndarray,
        badness: np.ndarray,
        sound: np.ndarray,
        groups: np.ndarray,
    ) -> tuple[Adaptation, np.ndarray]:
        """Returns the join that suits these labels, and each row's risk by a fit that never saw it.

        A row without a ruling keeps its own risk.
        """
        rulings = self.docket.rulings(questions)
        ruled = np.array([isinstance(ruling, Ruling) for ruling in rulings])
        penalties = np.array([ruling.penalty for ruling in rulings if isinstance(ruling, Ruling)])
        risks = own_risks.copy()
        join, risks[ruled] = fit_join(
            own_risks[ruled], penalties, badness[ruled], sound[ruled], groups[ruled]
        )
        return join, risks

    def _within_share(self, referrals: Sequence[Referral], row_count: int) -> list[Referral]:
        """Keeps those that we doubt most. A question that several rows share counts once.

        Rows that we cannot rank have no other judgement, so they stand outside the share.
        """
        ranked = [referral for referral in referrals if referral.opinion.sound_share is not None]
        ranked.sort(key=lambda item: (not item.verdict.needs_review, item.opinion.sound_share))
        questions = list(dict.fromkeys(referral.question for referral in ranked))
        ranked_count = row_count - (len(referrals) - len(ranked))
        most = max(math.ceil(round(self._most_share * ranked_count, 6)), self._few_rows)
        unread = set(questions[most:])
        if unread:
            log.info(
                f"The judge's share is {most:,} of {ranked_count:,} translations. "
                f"{len(unread):,} more are in some doubt, and keep our own verdict."
            )
        return [referral for referral in referrals if referral.question not in unread]

    def _refuse_poor_judge(self) -> None:
        if reason := why_failed(self.docket.trial()):
            raise RemoteError(
                f"{self.judge.name} cannot serve as a judge: {reason}.",
                "Choose a stronger model. If it does judge your own text well, "
                "`spa calibrate --labels` with this judge takes the place of that trial, "
                "for the rows that we can rank.",
            )

    def _revise(self, referral: Referral, ruling: Ruling) -> None:
        """Only an adapted join may lift our doubts about the meaning. A check's finding stands."""
        verdict = referral.verdict
        risk, threshold = self._risk_and_threshold(referral, ruling.penalty)
        liftable = MEANING_CODES if referral.join else frozenset()
        findings = [finding for finding in verdict.findings if finding.code not in liftable]
        if risk > threshold:
            reasons = ruling.findings or [_JUDGE_DOUBTS]
            heeded = [finding for finding in reasons if finding.code not in referral.silenced]
            findings = [*heeded, *verdict.findings]
        elif has_fault(findings):
            risk = threshold + _FAULT_LIFT * (1 - threshold) * (1 + risk)
        elif not referral.join:
            risk = max(risk, referral.opinion.risk or 0.0)

        verdict.clear()
        verdict.add(*findings)
        verdict.risk_without_judge = verdict.risk
        verdict.risk = risk
        verdict.judge_penalty = ruling.penalty
        verdict.unjudged = None

    def _risk_and_threshold(self, referral: Referral, penalty: float) -> tuple[float, float]:
        own_risk, threshold = referral.opinion.risk, referral.opinion.threshold
        if own_risk is None or threshold is None:
            penalty = self._tempered(penalty, sound_share=1)
            return joined_risk(_UNRANKED_RISK, penalty, MIDDLE), MIDDLE
        if referral.join:
            rate = self._false_alarm_rate
            return adapted_risk(referral.join, own_risk, penalty, threshold, rate), threshold
        penalty = self._tempered(penalty, self._sound_share)
        return joined_risk(own_risk, penalty, threshold), threshold

    def _tempered(self, penalty: float, sound_share: float) -> float:
        """A judge that reads a share s of the sound rows may condemn rate / s of those."""
        allowance = min(self._false_alarm_rate / sound_share, USUAL_ALLOWANCE)
        return tempered(penalty, excused_penalty(self.docket.trial(), allowance))
