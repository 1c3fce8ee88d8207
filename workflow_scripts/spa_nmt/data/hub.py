"""A Hugging Face model's files, in a user's folder or from the Hub. Only data is ever fetched, and no code."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError

# All that is needed besides the weights. A bundle keeps these.
SMALL_FILES = (
    *(
        "config.json",
        "generation_config.json",
        "tokenizer_config.json",
        "special_tokens_map.json",
        "added_tokens.json",
    ),
    *("tokenizer.json", "spiece.model", "sentencepiece.bpe.model"),
    *("vocab.json", "target_vocab.json", "source.spm", "target.spm"),
)
WEIGHTS = (
    "model*.safetensors",
    "pytorch_model*.bin",
)  # the first kind that it has, whole or in shards


@dataclass(frozen=True)
class HubModel:
    folder: Path
    name: str
    revision: str | None  # the commit; None for a user's folder

    @classmethod
    def find(cls, name: str, revision: str | None = None, prefer_cache: bool = False) -> "HubModel":
        """Without its weights. With `prefer_cache`, a branch stays at the commit that was last downloaded."""
        if os.path.isdir(folder := os.path.expanduser(name)):
            if revision:
                raise SpaError(
                    f"{name} is a folder, which has no revisions. Leave the revision out."
                )
            model = cls(Path(folder).resolve(), Path(folder).resolve().name, None)
        else:
            snapshot = _snapshot(name, revision, [*SMALL_FILES, "README.md"], prefer_cache)
            model = cls(snapshot, name, snapshot.name)
        if not (model.folder / "config.json").is_file():
            raise SpaError(
                f"{name} has no config.json. Name a model that transformers' save_pretrained wrote."
            )
        return model

    @classmethod
    def of(cls, described: dict[str, Any]) -> "HubModel":
        return cls(Path(described["folder"]), described["name"], described["revision"])

    def small_files(self) -> list[Path]:
        return [self.folder / name for name in SMALL_FILES if (self.folder / name).is_file()]

    def weights(self) -> list[Path]:
        """Downloads them if need be."""
        for pattern in WEIGHTS:
            if self.revision and not any(_whole(self.folder, kind) for kind in WEIGHTS):
                _snapshot(self.name, self.revision, [pattern, f"{pattern}.index.json"], False)
            if found := _whole(self.folder, pattern):
                return found
        raise SpaError(
            f"{self.name} lacks its weights, or a shard of them. They must be {' or '.join(WEIGHTS)}."
        )

    def about(self) -> dict[str, Any]:
        from huggingface_hub import metadata_load

        card = (
            metadata_load(self.folder / "README.md")
            if (self.folder / "README.md").exists()
            else None
        ) or {}
        return {
            "name": self.name,
            "revision": self.revision,
            "licence": card.get("license_name", card.get("license")),
        }


def _whole(folder: Path, pattern: str) -> list[Path]:
    if (single := folder / pattern.replace("*", "")).exists():
        return [single]
    shards = sorted(folder.glob(pattern.replace("*", "-*-of-*")))
    return shards if shards and shards[0].stem.endswith(f"-of-{len(shards):05d}") else []


def _snapshot(name: str, revision: str | None, patterns: list[str], prefer_cache: bool) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = (
            try_to_load_from_cache(name, "config.json", revision=revision) if prefer_cache else None
        )
        if isinstance(cached, str):
            folder = Path(cached).parent
            # Offline, or with a Hub that is down, the cache has to do; the tokenizer names any file that it lacks.
            with suppress(Exception):
                snapshot_download(
                    name, revision=folder.name, allow_patterns=patterns, etag_timeout=5
                )
            return folder
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
    except Exception as error:  # its HTTP client's errors share no base class with its own
        raise SpaError(
            f"{name} is not a folder, and could not be fetched from Hugging Face: {str(error).strip()[:300]}\n"
            "Check the name and the revision. A gated model needs HF_TOKEN, and a first use needs a network."
        ) from None
