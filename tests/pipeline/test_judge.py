"""A judge's job and its rows in the agreement table, beside a small random model."""

import json
import shutil
import zipfile
from itertools import count

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import toy
from spa_nmt.common.errors import SpaError
from stand_in_judge import case_in, cases_sent, fault, finding_errors, ruling
from stand_in_server import Answer, chat, error, standing_in
from workspace import markdown_rows

pytestmark = [pytest.mark.driver, pytest.mark.slow]

KEY = "sk-a-key-of-the-test"
MT5_SIZE = 250_112


@pytest.fixture
def space(workspace, hub_config, tmp_path):
    config = hub_config("mt5", compare=["standard"], tables=["agreement"])
    config["evaluation"]["ood_recipe"] = "combined"
    labels = {"labels": "rated.tsv", "columns": ["source", "mt", "rating"]}
    config["data"] |= {"ood": {}, "rated": {"rated": labels}}
    space = workspace(config)
    space.variables["XDG_CONFIG_HOME"] = str(tmp_path / "settings")
    return space


def use_judge(space, **judge):
    space.config["evaluation"]["judge"] = judge
    space.configure(space.config)


def pearsons(space):
    rows = [row for row in space.table("agreement") if row["metric"] == "pearson"]
    return {(row["system"], row["measure"]): float(row["value"]) for row in rows}


def write_metricx(mt5, folder):
    """Gives a random mT5 the real one's vocabulary, in which MetricX's score has its place."""
    shutil.copytree(mt5, folder)
    config = json.loads((folder / "config.json").read_text())
    weights = load_file(folder / "model.safetensors")
    for name, weight in weights.items():
        if len(weight) == config["vocab_size"]:
            weights[name] = np.resize(weight, (MT5_SIZE, weight.shape[1]))
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config | {"vocab_size": MT5_SIZE}))


def test_a_server_is_asked_once_across_a_failure_and_its_key_is_stored_nowhere(space, tmp_path):
    rows = toy.write_judged(tmp_path / "rated.tsv", 30, 1)
    ratings = {(source, mt): int(rating) for source, mt, rating, *_ in rows}
    unreadable = next(iter(ratings))
    served = count()

    def answer(request, most_served=1000):
        pair = case_in(request)["source"], case_in(request)["translation"]
        if pair not in ratings:
            return finding_errors(request)
        if next(served) >= most_served:
            return error(401, f"The key {KEY} has run out.")
        if pair == unreadable:
            return error(400, f"No, {KEY}.")
        faults = [fault(pair[1], explanation=KEY)] if ratings[pair] < 100 else []
        return Answer(200, chat(ruling(*faults)))

    def stored_bytes():
        files = [path for path in tmp_path.rglob("*") if path.is_file()]
        return b"".join(path.read_bytes() for path in files)

    space.variables |= {"SPA_JUDGE_KEY": KEY, "SPA_ENDPOINT_CONCURRENCY": "1"}
    with standing_in(lambda request: answer(request, most_served=10)) as server:
        use_judge(space, url=server.url, model="m", replay_share=1)
        job = f"results/toy/{space.plan().graph.links['data/rulings-rated']}/done.json"
        assert "The key [key] has run out" in space.run(job, succeeds=False)
        assert KEY.encode() not in stored_bytes()
        server.requests.clear()
        server.answer = answer
        space.run("archive")
    assert {request.headers["Authorization"] for request in server.requests} == {f"Bearer {KEY}"}
    assert len(cases_sent(server)) == len(ratings) - 9
    assert len(server.requests) == len(cases_sent(server)) + 2  # the trial is not sent again

    penalties = [5.0 * (rating < 100) for rating in ratings.values()]
    stored = space.read("rulings/*/rulings.json")
    assert stored["penalties"] == [None, *penalties[1:]]
    assert stored["failures"] == {"its server answered 400: No, [key]": 1}
    penalties[0] = np.mean(penalties[1:])
    figures = pearsons(space)
    expected = -np.corrcoef(penalties, list(ratings.values()))[0, 1]
    assert figures["the judge", "judge_penalty"] == pytest.approx(expected, abs=1e-5)
    assert figures["standard", "risk"] > figures["standard", "risk_without_judge"] + 0.2
    assert "ask_judge" in space.rules_true_to_their_leaves()

    with zipfile.ZipFile(space.results / "archive.zip") as archive:
        assert KEY.encode() not in b"".join(map(archive.read, archive.namelist())) + stored_bytes()
    assert "byte for byte" in space.command("tables", "results/toy/archive.zip", "-o", "again")


def test_metricx_runs_in_the_engine_and_with_random_weights_fails_its_trial(space, tmp_path):
    toy.write_judged(tmp_path / "rated.tsv", 30, 1)
    write_metricx(space.config["pretrained"]["huggingface"], tmp_path / "metricx")
    use_judge(space, model="metricx")
    output = space.run("preflight")
    assert "metricx has failed its trial" in output
    assert any(cells[0] == "run_metricx" and cells[-1] for cells in markdown_rows(output))
    table = (tmp_path / "results/toy+preflight/tables/agreement.tsv").read_text()
    assert "judge_penalty" in table and "risk_without_judge" not in table

    job = space.plan().graph.links["data/rulings-rated"]
    (tmp_path / "metricx").rename(tmp_path / "moved")
    use_judge(space, model="moved")
    assert space.plan().graph.links["data/rulings-rated"] == job
    use_judge(space, model="moved", precision="int8")
    assert space.plan().graph.links["data/rulings-rated"] != job
    space.configure(space.config | {"engine": {"device": "cuda"}})
    with pytest.raises(SpaError, match="int8 runs only on a CPU"):
        space.plan()
