"""Makes the `Reviewer` that a command's options ask for."""

from argparse import Namespace
from functools import cache

from spa_nmt.cli.dispatch import installed
from spa_nmt.common.errors import SpaError
from spa_nmt.review.reviewer import Reviewer

# The threads of `spa serve` and all of its models share one encoder.
_shared_reviewer = cache(Reviewer)


def reviewer_from(options: Namespace) -> Reviewer:
    """Returns the reviewer for the options that `parsers.reviewer.add_reviewer_options` adds."""
    meaning = bool(options.reviewer or options.encoder)
    if meaning and not installed(["lingua"]):
        raise SpaError('The reviewer is an extra: pip install "spa-nmt[review]".')
    return _shared_reviewer(
        encoder=options.encoder,
        glossary=options.glossary,
        false_alarm_rate=options.false_alarm_rate,
        precision=options.reviewer_precision,
        threads=options.threads,
        head=options.head,
        meaning=meaning,
    )
