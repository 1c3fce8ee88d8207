"""The jobs that turn sources into a binarised corpus and evaluation sets."""

from typing import Any

from spa_nmt.common.artefacts import MODEL
from spa_nmt.pipeline.config.inputs import has_references, identity
from spa_nmt.pipeline.config.loading import SET_GROUPS, Config, languages
from spa_nmt.pipeline.plan.graph import Graph, Ref

_TEXT_KEYS = ("tokenizer", "normalize_punctuation", "escape", "split_hyphens", "case")
_VOCABULARY_FILES = {
    "dictionaries": "dict",
    "bpe_codes": "codes",
    "sentencepiece": "spm",
    "truecase_model": "truecase",
}


def _picked(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: settings[key] for key in keys}


class DataJobs:
    def __init__(self, graph: Graph, config: Config) -> None:
        self._graph, self._config, self._languages = graph, config, languages(config)
        data, text, count = config["data"], config["text"], config["data"]["shards"]
        self.collected = graph.add(
            "collect",
            "",
            "read the corpus",
            {
                "sources": list(map(identity, data["train"])),
                "languages": self._languages,
                **_picked(text, "drop_copies"),
            },
            sources=data["train"],
        )
        moses = {"languages": self._languages, "text": _picked(text, *_TEXT_KEYS)}
        imported = self._imported(config["pretrained"], moses) if "pretrained" in config else None
        cleaning = {
            **moses,
            **_picked(text, "max_words", "max_ratio"),
            "corpus": self.collected,
            "vocabulary": imported,
        }
        if imported:
            self.vocabulary = imported
        shards = []
        for n in range(count):
            share: Config = {"corpus": self.collected, "shard": [n, count]}
            if not all(map(has_references, data["train"])):
                share = {
                    "corpus": self._self_translated(f"the corpus, {n + 1}/{count}", share),
                    "shard": [0, 1],
                }
            shards.append(
                graph.add("tokenise", str(n + 1), f"tokenise {n + 1}/{count}", cleaning | share)
            )
        learning = {
            **moses,
            **_picked(text, "bpe_merges", "joint_bpe", "max_types"),
            "shards": shards,
        }
        self.vocabulary = imported or graph.add("vocabulary", "", "learn BPE", learning)
        self.sources = {
            "valid": data["valid"],
            **{name: s for group in SET_GROUPS for name, s in data[group].items()},
        }
        self.sets = {name: self.read_set(name, source) for name, source in self.sources.items()}
        parts = [
            graph.add(
                "binarise",
                str(n + 1),
                f"binarise {n + 1}/{count}",
                {"shard": shard, "vocabulary": self.vocabulary},
            )
            for n, shard in enumerate(shards)
        ]
        joining = {"parts": parts, "valid": self.sets["valid"], "vocabulary": self.vocabulary}
        if not has_references(data["valid"]):
            joining["valid"] = self._self_translated("valid", {"set": self.sets["valid"]})
        self.corpus = graph.add("merge", "", "join the corpus", joining)
        named = {
            "train": self.corpus,
            "train-text": self.collected,
            "train-vocabulary": self.vocabulary,
            **self.sets,
        }
        graph.links |= {f"data/{name}": ref for name, ref in named.items()}

    def _imported(self, pretrained: Config, moses: dict[str, Any]) -> Ref:
        if hub := pretrained.get("huggingface"):
            settings = {
                "languages": self._languages,
                "model": pretrained["checkpoints"][0]["sha256"],
                "prefix": hub["prefix"],
            }
            return self._graph.add(
                "vocabulary", "", "copy the vocabulary", settings, huggingface=hub
            )
        files = {
            kind: pretrained[key] for key, kind in _VOCABULARY_FILES.items() if key in pretrained
        }
        hashes = {kind: [file["sha256"] for file in found] for kind, found in files.items()}
        return self._graph.add(
            "vocabulary", "", "copy the vocabulary", {**moses, "files": hashes}, files=files
        )

    def imported_model(self, seed: int) -> Ref:
        given, hub = (
            self._config["pretrained"]["checkpoints"],
            self._config["pretrained"].get("huggingface"),
        )
        file = given[(seed - 1) % len(given)]
        settings = {"sha256": file["sha256"], "vocabulary": self.vocabulary}
        context = {"huggingface": hub} if hub else {"file": file}
        return self._graph.add("import_model", "", f"read {file['path']}", settings, **context)

    def _self_translated(self, name: str, text: Config) -> Ref:
        decoding = _picked(self._config["decoding"], "beam", "lenpen", "max_len_a", "max_len_b")
        model = {
            "checkpoints": [self.imported_model(1) / MODEL],
            "vocabulary": self.vocabulary,
            "decoding": decoding,
        }
        return self._graph.add("self_translate", "", f"translate {name}", model | text)

    def read_set(self, name: str, source: dict[str, Any]) -> Ref:
        original = source.get("shuffle", source)
        settings = {
            "source": identity(original),
            "languages": self._languages,
            "shuffle": "shuffle" in source,
        }
        return self._graph.add(
            "read_set", "", f"read {name}", settings, sources=[original], name=name
        )

    def description(self, name: str) -> Ref:
        settings = {"set": self.sets[name], "vocabulary": self.vocabulary, "corpus": self.collected}
        return self._graph.add("describe_set", "", f"count {name}", settings, name=name)

    def read_labels(self, name: str, source: dict[str, Any]) -> Ref:
        settings = {key: value for key, value in identity(source).items() if key != "acceptable"}
        job = self._graph.add(
            "read_labels", "", f"read the labels of {name}", settings, sources=[source]
        )
        return self._graph.link(f"data/rated-{name}", job)
