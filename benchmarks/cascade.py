"""What the reviewer catches with a judge, whose scores are replayed from those that WMT23 stored.

    python benchmarks/cascade.py > docs/tables/cascade.tsv

The rows go through the real reviewer and its cascade. Every figure is in percent.
"""

import argparse
from collections.abc import Sequence

import numpy as np

import review_sets
from review import FALSE_ALARM_RATE, caught_at, document_counts, percent, report
from spa_nmt import Reviewer
from spa_nmt.evaluation.detection import resampled_auroc
from spa_nmt.review.codes import JUDGE_CODES
from spa_nmt.review.judges.base import MOST_PENALTY, Trial
from spa_nmt.review.judges.cascade import Cascade
from spa_nmt.review.judges.stored import StoredJudge
from spa_nmt.review.verdict import Verdict
from spa_nmt.tables.risk import rankable
from spa_nmt.training.reviewer.real_error_origins import JudgedPair

SET = "mqm23_zhen"
PEERS = ("GEMBA-MQM", "MetricX-23-QE")  # whose scores are MQM penalties, with a minus
SHARES = (0.1, 0.3, None, 1.0)  # None is the default
# No scores are stored for the pairs of the trial. Passing it without a fault is the case in which
# a judge raises the most false alarms.
FAULTLESS = Trial(sound=[0.0] * 30, wrong=[MOST_PENALTY] * 10)


def replayed(peer: str, pairs: Sequence[JudgedPair]) -> StoredJudge:
    penalties = {
        (pair.source, pair.translation): min(max(-pair.peer_scores[peer], 0.0), MOST_PENALTY)
        for pair in pairs
    }
    return StoredJudge(peer, penalties, FAULTLESS)


def chosen_rows(count: int, tuning_count: int | None) -> list[JudgedPair]:
    """Returns the rows of review.py, or so many of those that come after them."""
    pairs = review_sets.real_error_sample(SET, count)
    if tuning_count:
        reported = {(pair.source, pair.translation) for pair in pairs}
        more = review_sets.real_error_sample(SET, count + tuning_count)
        pairs = [pair for pair in more if (pair.source, pair.translation) not in reported]
    return sorted(pairs, key=lambda pair: pair.source)  # which is then encoded once


def _is_condemned(verdict: Verdict) -> bool:
    return any(finding.code in JUDGE_CODES for finding in verdict.findings)


def measure(reviewer: Reviewer, name: str, pairs: list[JudgedPair]) -> None:
    sources = [pair.source for pair in pairs]
    translations = [pair.translation for pair in pairs]
    verdicts = reviewer.review(sources, translations, *pairs[0].languages)
    risk = rankable([verdict.risk for verdict in verdicts])
    marked = np.array([verdict.needs_review for verdict in verdicts])
    asked = np.array([verdict.judge_penalty is not None for verdict in verdicts])
    condemned = np.array([_is_condemned(verdict) for verdict in verdicts])
    wrong = np.array([pair.label != "sound" for pair in pairs])
    counts = document_counts(pairs)

    shares = {
        "asked": (asked, np.ones_like(wrong)),
        "asked of the sound": (asked, ~wrong),
        "caught by default": (marked, wrong),
        "false alarms by default": (marked, ~wrong),
        "false alarms of the judge": (condemned, ~wrong),
    }
    for title, (flags, among) in shares.items():
        report(SET, title, name, among.sum(), percent(flags[among], counts[:, among]))
    auroc = resampled_auroc(risk[~wrong], risk[wrong], counts[:, ~wrong], counts[:, wrong])
    report(SET, "AUROC", name, len(pairs), auroc)
    caught = caught_at(FALSE_ALARM_RATE, risk, wrong, counts)
    report(SET, "caught at 5% of false alarms", name, wrong.sum(), caught)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=600, help="sound rows, and as many wrong ones")
    parser.add_argument(
        "--tuning", type=int, metavar="N", help="take the next N of each, to choose settings on"
    )
    options = parser.parse_args()
    pairs = chosen_rows(options.rows, options.tuning)
    reviewer = Reviewer(cache=True)  # so that each row is encoded once
    print("set", "measure", "judge", "count", "value", "ci_low", "ci_high", sep="\t")
    measure(reviewer, "none", pairs)
    for peer in (peer for peer in PEERS if peer in pairs[0].peer_scores):
        for share in SHARES:
            reviewer.cascade = Cascade(replayed(peer, pairs), share, FALSE_ALARM_RATE, cache=False)
            setting = "default" if share is None else f"share {share:g}"
            measure(reviewer, f"{peer}, {setting}", pairs)


if __name__ == "__main__":
    main()
