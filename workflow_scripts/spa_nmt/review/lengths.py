"""Measures a text's length in a way that differs little between scripts."""

import regex

# Each of these characters says about as much as so many Latin letters.
_DENSE_SCRIPTS = (
    (regex.compile(r"\p{Han}"), 3.5),
    (regex.compile(r"[\p{Hangul}\p{Ethiopic}]"), 2.0),
    (regex.compile(r"[\p{Hiragana}\p{Katakana}]"), 1.5),
)


def letter_count(text: str) -> float:
    """Returns about how many characters the text would have in the Latin script."""
    if text.isascii():
        return len(text)
    return len(text) + sum(
        (weight - 1) * len(script.findall(text)) for script, weight in _DENSE_SCRIPTS
    )
