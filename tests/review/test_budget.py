"""Review budgets and summaries, over a translator's rows and a reviewer's verdicts alike."""

import pytest

from spa_nmt.review.budget import IN_BUDGET, within_budget, words_in
from spa_nmt.review.findings import Finding
from spa_nmt.review.summary import Summary
from spa_nmt.review.verdict import Verdict
from spa_nmt.translate.rows import Row

pytestmark = pytest.mark.engine

EMPTY = Finding("empty", "the translation is empty")


def as_row(line, source, doubt):
    return Row(line, source, error_score=doubt if source else None)


def as_verdict(line, source, doubt):
    return Verdict(line, source, "", risk=doubt / 10)


@pytest.fixture(params=[as_row, as_verdict])
def rows(request):
    """Nine rows of ten words and rising doubt, of which the first three have a fault; a blank."""
    rows = [request.param(line, "word " * 10, float(line)) for line in range(1, 10)]
    for row in rows[:3]:
        row.findings = [EMPTY]
        row.needs_review = True
    return [*rows, request.param(10, "", 0.0)]


def marked(rows):
    return [row.line for row in rows if row.needs_review]


@pytest.mark.parametrize(
    ("budget", "lines"),
    [
        ("59words", [1, 2, 3, 8, 9]),
        ("50%", [1, 2, 3, 8, 9]),
        ("25words", [2, 3]),
        ("0words", []),
        ("100%", [1, 2, 3, 4, 5, 6, 7, 8, 9]),
    ],
)
def test_a_budget_takes_the_faulty_rows_and_then_the_most_doubtful(rows, budget, lines):
    assert marked(within_budget(rows, budget)) == lines


def test_a_row_that_could_never_fit_does_not_end_the_list(rows):
    rows[2].source = "word " * 100
    assert marked(within_budget(rows, "30words")) == [1, 2, 9]


def test_a_row_that_only_the_budget_marks_says_so(rows):
    within_budget(rows, "40words")
    assert (rows[8].findings, rows[8].review_reasons) == ([IN_BUDGET], [IN_BUDGET.message])
    assert rows[0].findings == [EMPTY]
    assert list(Summary.of(rows).warnings()) == ["Warning: empty: lines 1, 2, 3."]


def test_the_summary_counts_faults_that_do_not_fit(rows):
    assert str(Summary.of(within_budget(rows, "25words"))).splitlines() == [
        "10 segments, 90 words. 2 need review (20 words). "
        "1 more have faults, but do not fit the budget.",
        "  3: empty",
    ]


@pytest.mark.parametrize(
    ("source", "least", "most"),
    [
        ('Click <a href="x" class="y">here</a> now', 3, 3),
        ("कुकी को हटा दें", 4, 4),
        ("احفظ التغييرات الآن", 3, 3),
        ("我们无法保存你对这个页面的更改。", 6, 10),
        ("このページの変更を保存できませんでした。", 4, 10),
    ],
)
def test_words_are_counted_in_any_script(source, least, most):
    assert least <= words_in(Row(1, source)) <= most
