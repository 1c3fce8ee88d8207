import pytest

import random_models
from spa_nmt.cli.main import main


@pytest.fixture(scope="session")
def export():
    def run(model, output, *options, languages=("en", "de")):
        arguments = ["--source-lang", languages[0], "--target-lang", languages[1], "-o", output, *options]
        return main(list(map(str, ["export", "--huggingface", model, *arguments])))

    return run


@pytest.fixture(scope="session")
def models(tmp_path_factory, export):
    """A folder with a model of each family, and its bundle."""
    folder = tmp_path_factory.mktemp("models")
    for family in random_models.FAMILIES:
        random_models.build(folder / family, family)
        assert export(folder / family, folder / f"{family}.bundle") == 0
    return folder
