"""A judge whose answers a test dictates, behind risks that it dictates too."""

from spa_nmt import Reviewer
from spa_nmt.review.judges.base import Judge, Ruling
from spa_nmt.review.signals import ModelSignals
from spa_nmt.segments.segment import Segment

LANGUAGES = ("en", "de")


class Dictated(Judge):
    """It answers by a function of the question, and notes what it was asked."""

    def __init__(self, answer, name="dictated"):
        self.name = name
        self.answer = answer
        self.asked = []

    def rule(self, questions):
        self.asked += questions
        for question in reversed(questions):
            yield question, self.answer(question)


def always(penalty, *findings):
    return Dictated(lambda question: Ruling(penalty, findings))


def signals(surprisal):
    """A translating model's figures, by which a test sets our own risk without the encoder."""
    if surprisal is None:
        return None
    return ModelSignals(-4 * surprisal, 4, [-surprisal] * 3, surprisal, None, surprisal)


def judged(pairs, surprisals, **settings):
    segments = [tuple(map(Segment, pair)) for pair in pairs]
    figures = list(map(signals, surprisals))
    return Reviewer(meaning=False, **settings).judge(segments, LANGUAGES, figures)


def pages(count):
    return [(f"Save page {number}", f"Seite {number} speichern") for number in range(count)]


def codes(verdict):
    return [finding.code for finding in verdict.findings]
