"""Makes the `Reviewer` that a command's options ask for."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from spa_nmt.common.artefacts import REVIEWER_HEAD
from spa_nmt.common.errors import SpaError, check_number
from spa_nmt.common.extras import require_extras
from spa_nmt.common.progress import log
from spa_nmt.remote.addresses import is_address
from spa_nmt.review.judges.base import Judge
from spa_nmt.review.judges.cascade import open_judge
from spa_nmt.review.reviewer import Reviewer


def reviewer_from(options: Namespace, meaning: bool = False) -> Reviewer:
    """Returns the reviewer for the options that `parsers.reviewer.add_reviewer_options` adds.

    With `meaning`, it has the encoder whatever the options say.
    """
    return Reviewer(
        encoder=options.encoder,
        glossary=options.glossary,
        false_alarm_rate=options.false_alarm_rate,
        precision=options.reviewer_precision,
        threads=options.threads,
        head=options.head or _bundle_head(options),
        meaning=meaning or options.reviewer,
        device=options.device,
        cache=getattr(options, "cache", False),
        ignore=getattr(options, "ignore", ()),
        **judge_settings(options),
    )


def judge_settings(options: Namespace) -> dict[str, Any]:
    """Returns `Reviewer`'s arguments for a judge, if the options ask for one.

    The judge is kept in the options, so that all of a command's reviewers share it.
    """
    _refuse_stray_judge_options(options)
    if options.judge is None:
        return {}
    share = getattr(options, "judge_share", None)
    if share is not None:
        check_number("--judge-share", share, 0, 1)
    if "open_judge" not in options:
        options.open_judge = _judge(options)
    return {"judge": options.open_judge, "judge_share": share}


def _refuse_stray_judge_options(options: Namespace) -> None:
    stray: tuple[str, ...]
    if options.judge is None:
        stray = ("judge_model", "judge_share", "judge_precision")
        kind = "--judge"
    elif not options.judge.strip():
        raise SpaError("--judge is empty.", "Name a model or an address, or leave it out.")
    elif is_address(options.judge):
        stray = ("judge_precision",)
        kind = "a MetricX model as the judge"
    else:
        stray = ("judge_model",)
        kind = "an address such as --judge http://localhost:8000/v1"
    for name in stray:
        if getattr(options, name, None) is not None:
            raise SpaError(f"--{name.replace('_', '-')} goes only with {kind}.", "Change either.")


def _judge(options: Namespace) -> Judge:
    if is_address(options.judge):
        return open_judge(options.judge, options.judge_model)
    require_extras("MetricX", "translate")
    from spa_nmt.translate.metricx import MetricX

    precision = options.judge_precision or "fp32"
    return MetricX(options.judge, precision, options.device, options.threads)


def _bundle_head(options: Namespace) -> Path | None:
    """Returns the head that was adapted for the command's one bundle, if there is such a head."""
    bundle = getattr(options, "model", None)
    if isinstance(bundle, Path) and (bundle / REVIEWER_HEAD).exists():
        return bundle / REVIEWER_HEAD
    return None


def say_what_is_off(reviewer: Reviewer) -> None:
    """Tells the user what `risk` leaves out, if the reviewer has no encoder. Call it once."""
    if not reviewer.meaning:
        log.info(
            "Meaning and language are not checked: risk rests on the model's own signals and the "
            "plain checks. --reviewer adds both."
        )
