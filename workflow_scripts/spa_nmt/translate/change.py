"""Watches rows for a change of text, and words what was found."""

from spa_nmt.segments.masking import has_words
from spa_nmt.translate.rows import Row
from spa_nmt.uncertainty.change import MOST_STRETCHES, ChangeWatch, Stretch, TextChange

_MOST_LISTED = 10  # stretches


class RowWatch(ChangeWatch):
    """A watch that takes rows."""

    def add_row(self, row: Row) -> None:
        """Counts the sentences that have words, as calibrating does.

        A row's own score is the worst of its sentences', and so would grow with their number.
        """
        of_sentences = [(sentence.source, sentence.ood_score) for sentence in row.sentences]
        for sentence, score in row.source_scores or of_sentences:
            if score is not None and has_words(sentence):
                self.add(row.line, sentence, score)


def described(change: TextChange, unit: str) -> str:
    """Returns what a summary says of a change. `unit` is what a row's `line` counts."""
    if change.unjudged:
        return f"The source was not compared with the calibration text, since {change.unjudged}."
    basis = (
        f"{change.sentences:,} distinct sentences, "
        f"at a false-alarm rate of {100 * change.false_alarm_rate:g}%"
    )
    listed = _listed(change.stretches, unit)
    if change.is_unlike:
        where = f" It is clearest in {listed}." if listed else ""
        return f"The source as a whole is unlike the calibration text ({basis}).{where}"
    if listed:
        return (
            f"The source is unlike the calibration text in {listed}, but not as a whole ({basis})."
        )
    return f"The source shows no change from the calibration text ({basis})."


def _listed(stretches: tuple[Stretch, ...], unit: str) -> str:
    """Names the longest stretches, in the order of the text."""
    longest = sorted(stretches, key=lambda stretch: stretch.sentences, reverse=True)[:_MOST_LISTED]
    names = [
        f"{unit} {first}" if first == last else f"{unit}s {first} to {last}"
        for first, last, _ in sorted(longest, key=stretches.index)
    ]
    if unlisted := len(stretches) - len(longest):
        at_least = "at least " if len(stretches) >= MOST_STRETCHES else ""
        names.append(f"and {at_least}{unlisted:,} more")
    return ", ".join(dict.fromkeys(names))
