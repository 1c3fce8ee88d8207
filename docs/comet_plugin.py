"""COMET as a metric for the `metrics` table. List this file under `plugins`.

Install unbabel-comet in an environment of its own, with its `comet-score` on the PATH.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from spa_nmt.evaluation.metrics import register_metric

# The job's PYTHONPATH is for the engine, and must not reach COMET's environment.
COMMAND = (
    "env -u PYTHONPATH comet-score -s src -t mt -r ref --gpus 0 --quiet --to_json scores.json"
).split()


@register_metric("comet")
def comet(sources: list[str], translations: list[str], references: list[str]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        for name, texts in (("src", sources), ("mt", translations), ("ref", references)):
            lines = [" ".join(text.split()) + "\n" for text in texts]
            Path(folder, name).write_text("".join(lines), "utf-8")
        subprocess.run(COMMAND, cwd=folder, check=True)
        scores = json.loads(Path(folder, "scores.json").read_bytes())
    return [sentence["COMET"] for sentence in scores["mt"]]
