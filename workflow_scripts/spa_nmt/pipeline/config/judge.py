"""Checks `evaluation.judge`, which names a model on a server or a MetricX model."""

from pathlib import Path

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import read_json, value_hash
from spa_nmt.pipeline.config.basics import Config
from spa_nmt.pipeline.config.pretrained import location_and_identity, name_or_folder
from spa_nmt.remote.access import JUDGE_KEY_VARIABLE, refuse_key_in
from spa_nmt.remote.addresses import KEY_VARIABLE, base_url, is_address
from spa_nmt.translate.metricx_inputs import MetricXFiles

KEY = "evaluation.judge"


def check_judge(config: Config, config_folder: Path) -> None:
    """Completes the section, if there is one. It sends nothing to a server."""
    judge = config["evaluation"].get("judge")
    if judge is None:
        return
    if not config["data"].get("rated"):
        raise SpaError(f"{KEY} has no translations to judge.", "Add a set under data.rated.")
    if is_address(judge["model"]):
        raise SpaError(
            f"{KEY}.model is an address.", "Give that as `url`, beside the model's name."
        )
    if "url" in judge:
        judge["url"] = _checked_url(judge)
    else:
        judge.setdefault("precision", "fp32")
        judge |= _metricx(name_or_folder(judge["model"], config_folder))


def check_judges_device(config: Config) -> None:
    is_int8 = config["evaluation"].get("judge", {}).get("precision") == "int8"
    if is_int8 and config["engine"]["device"] != "cpu":
        raise SpaError(f"{KEY}.precision: int8 runs only on a CPU.", "On a GPU, use bf16 or fp32.")


def _checked_url(judge: Config) -> str:
    """The results keep the config, so an address with a secret is refused before any is written."""
    if "precision" in judge:
        raise SpaError(f"{KEY}.precision is for MetricX, and not for a server.", "Remove it.")
    url = base_url(judge["url"], f"{KEY}.url")
    for variable in (JUDGE_KEY_VARIABLE, KEY_VARIABLE):
        refuse_key_in(url, variable)
    return url


def _metricx(name: str) -> Config:
    """The weights are not downloaded until a run that needs them starts."""
    try:
        model, tokenizer = MetricXFiles.find(name)
    except SpaError as error:
        raise SpaError(f"{KEY}.model: {error}", "A model on a server needs `url`.") from None
    location, identity = location_and_identity(model, model.small_files())
    sizes = read_json(model.folder / "config.json")
    attention_width = sizes["num_heads"] * sizes["d_kv"]
    layer_weights = sizes["d_model"] * (4 * attention_width + 3 * sizes["d_ff"])
    return {
        "huggingface": location,
        "tokenizer": {**vars(tokenizer), "folder": str(tokenizer.folder)},
        "sha256": value_hash([*identity, tokenizer.revision]),
        "encoder_weights": sizes["num_layers"] * layer_weights,
    }
