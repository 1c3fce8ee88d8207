"""A real llama.cpp server on this machine, with a GGUF that is made here from SmolLM2."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

from spa_nmt.common.files import atomic
from spa_nmt.common.locations import cache_root

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def model_folder():
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(SMOLLM, allow_patterns=["*.json", "model.safetensors"], ignore_patterns=["*/*"]))


def write_gguf(folder, path):
    """Converts a Llama with a byte-level vocabulary. Its matrices become fp16."""
    import gguf
    from safetensors.torch import load_file

    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_vocabulary(writer, folder, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in load_file(folder / "model.safetensors").items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # transformers rotates a head's two halves, and llama.cpp its neighbouring pairs.
            halves = tensor.reshape(-1, 2, head_size // 2, tensor.shape[1])
            tensor = halves.transpose(1, 2).reshape(tensor.shape)
        array = (tensor.half() if tensor.dim() == 2 else tensor.float()).numpy()
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_vocabulary(writer, folder, config):
    from gguf import TokenType

    described = json.loads((folder / "tokenizer.json").read_text())
    ids = described["model"]["vocab"]
    controls = {token["content"] for token in described["added_tokens"] if token["special"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [TokenType.CONTROL if token in controls else TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(described["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    writer.add_chat_template(settings["chat_template"])
