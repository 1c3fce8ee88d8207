"""COMET as a metric. Install unbabel-comet in an environment of its own, with `comet-score` on the PATH."""

import json
import subprocess
import tempfile
from pathlib import Path

from spa_nmt.evaluation.metrics import register_metric


@register_metric("comet")
def comet(sources: list[str], translations: list[str], references: list[str]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in (("src", sources), ("mt", translations), ("ref", references)):
            Path(folder, name).write_text(
                "".join(f"{' '.join(line.split())}\n" for line in lines), "utf-8"
            )
        command = "env -u PYTHONPATH comet-score -s src -t mt -r ref --gpus 0 --quiet --to_json scores.json"
        subprocess.run(command.split(), cwd=folder, check=True)
        return [row["COMET"] for row in json.loads(Path(folder, "scores.json").read_bytes())["mt"]]
