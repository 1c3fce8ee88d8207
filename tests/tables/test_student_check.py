"""A student's check: its figures, those that do not apply, and when it finds a fault."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from spa_nmt.tables.student_check import StudentCheck, figure_cells, mean_figure, warnings_of

pytestmark = pytest.mark.driver

TEACHER = np.linspace(0.01, 0.1, 40)


def check(student, teacher=TEACHER, limit_shares=(0.0, 0.0), is_refitted=False):
    return StudentCheck.of(len(TEACHER), is_refitted, student, teacher, limit_shares)


@pytest.mark.parametrize("seed", range(3))
def test_the_figures_are_the_ratio_of_the_means_and_spearmans_correlation(seed):
    student = (TEACHER * np.random.default_rng(seed).uniform(1, 9, len(TEACHER))).round(1)
    checked = check(student, limit_shares=(0.25, 0.125))
    assert checked.ku_ratio == pytest.approx(student.sum() / TEACHER.sum())
    mean_ranks = [(student < ku).sum() + (student == ku).sum() / 2 for ku in student]
    teacher_ranks = np.arange(len(TEACHER))
    assert checked.ku_correlation == pytest.approx(np.corrcoef(mean_ranks, teacher_ranks)[0, 1])
    assert (checked.scales_at_limit, checked.scales_at_upper_limit) == (0.375, 0.125)
    assert StudentCheck.read(json.loads(json.dumps(asdict(checked)))) == checked


@pytest.mark.parametrize(
    ("student", "teacher"),
    [(None, TEACHER), (TEACHER, None), (TEACHER, TEACHER * 1e-7)],
    ids=["student without KU", "single teacher", "members that are all the same"],
)
def test_a_figure_that_does_not_apply_is_empty(student, teacher):
    checked = check(student, teacher, limit_shares=None)
    figures = (checked.ku_ratio, checked.ku_correlation, checked.scales_at_limit)
    assert figures == (None, None, None) and not any(figure_cells(*figures).values())
    assert checked.fault() is None


def test_no_scales_at_a_limit_is_a_figure_and_a_mean_needs_every_seed():
    assert list(figure_cells(1234.5, 0.456, 0.0).values()) == ["1,234", "0.46", "0.0%"]
    assert [mean_figure(seeds) for seeds in ([0.0], [1.0, 2.0], [1.0, None], [])] == [
        0,
        1.5,
        None,
        None,
    ]


@pytest.mark.parametrize(
    ("checked", "verdict"),
    [
        (check(15 * TEACHER), None),
        (check(1.9 * TEACHER, is_refitted=True), None),
        (check(TEACHER, limit_shares=(0.9, 0.0)), None),
        (check(TEACHER, limit_shares=(0.0, 0.6)), "TU and KU mean nothing"),
        (check(TEACHER, None, limit_shares=(0.0, 0.6)), "TU and KU mean nothing"),
        (check(0 * TEACHER), "KU means nothing"),
        (check(TEACHER[::-1]), "KU is not the teacher's"),
        (check(15 * TEACHER, is_refitted=True), "KU's size means nothing"),
        (check(0.4 * TEACHER, is_refitted=True), "KU's size means nothing"),
        (check(1e-4 * TEACHER, limit_shares=(1.0, 0.0)), "KU's size means nothing"),
    ],
)
def test_a_fault_is_named_and_warned_of(checked, verdict):
    warnings = list(warnings_of("mine", [check(TEACHER), checked]))
    if verdict is None:
        assert checked.fault() is None and not warnings
    else:
        (warning,) = warnings
        assert checked.fault().verdict == verdict
        assert warning.startswith("Warning: mine, seed 2 fails") and "nothing" in warning
