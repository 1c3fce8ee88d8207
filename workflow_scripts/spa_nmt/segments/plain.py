"""A segment's words without its markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import regex

from spa_nmt.segments.masking import VALUE, Masked
from spa_nmt.segments.segment import Segment
from spa_nmt.segments.standins import bare

STAND_IN = "X"


@dataclass(frozen=True)
class PlainText:
    """`text[i]` stands for the characters `starts[i]` to `stops[i]` of the segment's text."""

    text: str
    starts: Sequence[int]
    stops: Sequence[int]

    def original_span(self, start: int, stop: int) -> tuple[int, int]:
        """Returns where `text[start:stop]`, which is not empty, lies in the segment's text."""
        return self.starts[start], self.stops[stop - 1]


def plain_text(segment: Segment, stand_in: str = STAND_IN) -> PlainText:
    """Returns the text with no tags or accelerators, and `stand_in` for each value."""
    masked = Masked(segment)
    text = regex.sub(f"[{VALUE}]", stand_in, bare(masked, masked.flattened(masked.text)))
    text = masked.unmasked(text) if not segment.xml else text
    starts = []
    for _, first, last, start, stop in SequenceMatcher(None, text, segment.text).get_opcodes():
        starts += [min(start + step, max(stop - 1, 0)) for step in range(last - first)]
    return PlainText(text, starts, [start + 1 for start in starts])
