"""Finds the messages that a translation memory would confuse with each other."""

import re
from collections import Counter, defaultdict

LEAST_SIMILARITY = 0.5
KEPT_NEIGHBOURS = 12
_RARE_WORDS = 3  # two similar messages nearly always share one of their rarest words
_MOST_HOLDERS = 150  # of one word, that are compared
_FILLERS = frozenset(
    "a an the this that these your please successfully is are was has have been be".split()
)


def content_words(text: str) -> frozenset[str]:
    """Returns the words whose loss would make a translation wrong, without plural endings."""
    words = re.findall(r"\w+", text.lower())
    return frozenset(word.removesuffix("s") for word in words if word not in _FILLERS)


def neighbours(messages: list[str]) -> dict[str, list[str]]:
    """Returns the messages near each one, nearest first, by Dice's coefficient of their words."""
    words = {message: content_words(message) for message in messages}
    holders = defaultdict(list)
    for message in sorted(messages, key=lambda message: len(words[message])):
        for word in words[message]:
            holders[word].append(message)
    counts = Counter({word: len(holding) for word, holding in holders.items()})
    nearest = {}
    for message, wanted in words.items():
        shared_words = sorted((counts[word], word) for word in wanted if counts[word] > 1)
        candidates = {
            other
            for _, word in shared_words[:_RARE_WORDS]
            for other in holders[word][:_MOST_HOLDERS]
        }
        ranked = []
        for other in candidates:
            similarity = 2 * len(wanted & words[other]) / (len(wanted) + len(words[other]))
            if LEAST_SIMILARITY <= similarity < 1:
                ranked.append((-similarity, other))
        nearest[message] = [other for _, other in sorted(ranked)[:KEPT_NEIGHBOURS]]
    return nearest
