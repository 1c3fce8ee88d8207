"""The planner's count of a language model, against the model that transformers and PEFT build."""

import json

import peft
import pytest
import torch
import transformers as hf

from spa_nmt.common.errors import SpaError
from spa_nmt.pipeline.config.sizes import sizes_of_language_model

pytestmark = pytest.mark.deployed

LAYERS = {"num_hidden_layers": 2}
WIDTHS = {"hidden_size": 3584, "intermediate_size": 18944, "num_attention_heads": 28}
GATED_CONFIGS = [
    hf.Qwen2Config(**WIDTHS, **LAYERS, num_key_value_heads=4, tie_word_embeddings=False),
    hf.LlamaConfig(**LAYERS),
    hf.Gemma2Config(**LAYERS),  # whose heads are together narrower than its states
]


def built_and_counted(config):
    with torch.device("meta"):
        model = hf.AutoModelForCausalLM.from_config(config)
    return model, sizes_of_language_model("it", json.loads(config.to_json_string()))


@pytest.mark.parametrize(
    "config",
    [*GATED_CONFIGS, hf.MixtralConfig(**LAYERS), hf.GPT2Config(), hf.BloomConfig(hidden_size=1024)],
    ids=lambda config: config.model_type,
)
def test_the_parameters_are_those_of_the_real_network(config):
    model, sizes = built_and_counted(config)
    assert sizes.parameters == pytest.approx(model.num_parameters(), rel=0.01)


@pytest.mark.parametrize("config", GATED_CONFIGS, ids=lambda config: config.model_type)
def test_an_adapter_has_the_size_that_peft_gives_it(config):
    model, sizes = built_and_counted(config)
    lora = peft.LoraConfig(r=16, target_modules="all-linear")
    peft.inject_adapter_in_model(lora, model, low_cpu_mem_usage=True)
    assert 16 * sizes.linear_widths == model.num_parameters(only_trainable=True)


def test_a_config_without_a_width_is_refused():
    with pytest.raises(SpaError, match="of odd lacks 'hidden_size'"):
        sizes_of_language_model("odd", {"num_hidden_layers": 2})
