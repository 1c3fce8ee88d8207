"""A real llama.cpp server on this machine, with a GGUF that is made here from SmolLM2.

Both are kept in the cache. As a program in the driver, it installs the server into a folder.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from spa_nmt.common.files import atomic, file_hash
from spa_nmt.common.locations import cache_root

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
RELEASE = "9222"
DRIVER = Path(__file__).parents[1] / ".venv" / "bin" / "python"
SLOT_TOKENS = 512  # the context of each request


async def install(prefix):
    import rattler

    system = [package.into_generic() for package in rattler.VirtualPackage.detect()]
    specs = [f"llama.cpp =={RELEASE} cpu*"]
    packages = await rattler.solve(["conda-forge"], specs, virtual_packages=system)
    await rattler.install(
        packages, prefix, cache_dir=cache_root() / "packages", show_progress=False
    )


def program():
    prefix = cache_root() / f"llama.cpp-{RELEASE}"
    complete = prefix / ".complete"  # a conda environment cannot be moved into place
    if not complete.exists():
        subprocess.run([DRIVER, __file__, prefix], check=True)
        complete.touch()
    return prefix / "bin" / "llama-server"


def model_folder():
    from huggingface_hub import hf_hub_download

    names = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
    paths = [Path(hf_hub_download(SMOLLM, name)) for name in names]
    return paths[0].parent


def gguf_file():
    path = cache_root() / "gguf" / f"smollm2-{file_hash(Path(__file__))[:8]}.gguf"
    if not path.exists():
        with atomic(path) as partial:
            write_gguf(model_folder(), partial)
    return path


@contextmanager
def llama_server(slots=4, threads=1, key=None, options=()):
    """Yields the address of a server that lists the model as `smol`, on a port of its choice."""
    command = [program(), "--model", gguf_file(), "--alias", "smol", "--threads", threads]
    command += ["--host", "127.0.0.1", "--port", 0, "--cache-ram", 0]
    command += ["--parallel", slots, "--ctx-size", slots * SLOT_TOKENS, *options]
    variables = os.environ | ({"LLAMA_API_KEY": key} if key else {})
    with TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=variables)
        try:
            yield address_in(Path(folder, "log"), process)
        finally:
            process.kill()
            process.wait()


def address_in(log, process):
    """Waits until the server says that its model is loaded, and where it listens."""
    while process.poll() is None:
        said = log.read_text(errors="replace")
        if listening := re.search(r"server is listening on (http://127\.0\.0\.1:\d+)\n", said):
            return f"{listening[1]}/v1"
        time.sleep(0.05)
    raise RuntimeError(f"llama.cpp did not start: {log.read_text(errors='replace')[-2000:]}")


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


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1]))
    os._exit(0)  # rattler's threads may crash the interpreter as it shuts down.
