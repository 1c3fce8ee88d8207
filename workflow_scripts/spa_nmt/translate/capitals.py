"""Text in capitals, which models translate badly, and its ordinary form."""

import regex

# Four capitals in a row, or two words of at least two. An abbreviation such as PDF has neither.
_SHOUTED = regex.compile(r"\p{Lu}{4}|\p{Lu}{2}\P{L}+\p{Lu}{2}")
_FIRST_LETTER_OF_SENTENCE = regex.compile(r"(?:^\P{L}*|[.!?] )\p{L}")


def is_shouted(text: str) -> bool:
    """Returns whether the text is all in capitals, and more than an abbreviation."""
    return text.isupper() and bool(_SHOUTED.search(text))


def ordinary(text: str, language: str) -> str:
    """Returns a text in capitals as it would usually be written, and any other text unchanged."""
    if not is_shouted(text):
        return text
    text = _FIRST_LETTER_OF_SENTENCE.sub(lambda match: match[0].upper(), text.lower())
    return regex.sub(r"\bi\b", "I", text) if language == "en" else text
