"""Checks `data.filter`, and fills in its defaults."""

from pathlib import Path

from spa_nmt.common.errors import SpaError
from spa_nmt.common.languages import english_name
from spa_nmt.pipeline.config.basics import Config, languages
from spa_nmt.pipeline.config.inputs import find_path, has_references, hashed_file
from spa_nmt.review.head import Head
from spa_nmt.review.meaning.languages import encoder_knows

LIMITS = ("keep", "max_risk")
LEAST_PAIRS_FOR_FIRST_PASS = 10_000  # the whole reviewer reads fewer in a minute or two


def check_filter(config: Config, config_folder: Path) -> None:
    """Checks the key in place. Afterwards a `head` is a mapping, with its path and its hash."""
    data = config["data"]
    if "filter" not in data:
        return
    options = data["filter"]
    if sum(limit in options for limit in LIMITS) != 1:
        raise SpaError(
            "data.filter needs either `keep` or `max_risk`.",
            "Give one, as in `filter: {keep: 0.8}`.",
        )
    if not any(map(has_references, data["train"])):
        raise SpaError(
            "data.filter has no pairs to judge, since data.train has no translations.", "Remove it."
        )
    for language in languages(config):
        if not encoder_knows(language):
            raise SpaError(
                f"data.filter: the reviewer's encoder does not know {english_name(language)}, "
                "so it can judge no pair.",
                "Remove the key.",
            )
    options.setdefault("first_pass", data["pairs"] >= LEAST_PAIRS_FOR_FIRST_PASS)
    if "head" in options:
        path = find_path(options["head"], "data.filter.head", config_folder)
        Head.load(Path(path))
        options["head"] = hashed_file(path)
