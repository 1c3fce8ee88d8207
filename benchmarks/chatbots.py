"""Counts the findings about chatbots and runaways that people's translations get.

Each set is judged in both directions. docs/checks.md has the figures.
"""

from collections import Counter, defaultdict

from english_words import translations_in
from human_pairs import Texts, parser_of_sets, read_aligned
from spa_nmt.review.checks import answer, chatbot, quotes, runaway
from spa_nmt.review.checks.pair import Pair
from spa_nmt.segments.segment import Segment

CHECKS = (chatbot.check, answer.check, runaway.check, quotes.check)
LANGUAGES = ("ja", "hi", "ar", "zh", "ko", "ru", "de")


def report(name: str, texts: Texts, languages: tuple[str, str], show: bool) -> None:
    for order in (1, -1):
        direction = languages[::order]
        codes = Counter()
        for pair_of_texts in texts:
            source, translation = pair_of_texts[::order]
            pair = Pair.of(Segment(source), Segment(translation), direction)
            for finding in (finding for check in CHECKS for finding in check(pair)):
                codes[finding.code] += 1
                if show:
                    print(f"    {finding.code}: {source[:150]!r} {translation[:150]!r}")
        print(f"{name}, {' to '.join(direction)}: {codes.total()} in {len(texts)}", dict(codes))


def main() -> None:
    options = parser_of_sets(__doc__).parse_args()
    for paths in options.files:
        languages, texts = read_aligned(paths)
        report(str(paths[0]), texts, languages, options.show)
    catalogues = defaultdict(set)
    for wheel in options.wheels:
        for language, source, translation in translations_in(wheel, LANGUAGES):
            catalogues[language].add((source, translation))
    for language, texts in sorted(catalogues.items()):
        report("catalogues", sorted(texts), ("en", language), options.show)


if __name__ == "__main__":
    main()
