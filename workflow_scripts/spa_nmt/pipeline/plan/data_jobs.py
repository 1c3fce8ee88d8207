"""Plans the jobs that turn sources into a vocabulary, a binarised corpus and evaluation sets."""

import math

from spa_nmt.common.artefacts import MODEL
from spa_nmt.common.errors import SpaError
from spa_nmt.common.planned import Ref
from spa_nmt.pipeline.config.basics import (
    SET_GROUPS,
    Config,
    adapter_of,
    hub_model_of,
    languages,
    picked,
    prompt_of,
    without,
)
from spa_nmt.pipeline.config.inputs import has_references, identity_of
from spa_nmt.pipeline.config.preflight import Preflight
from spa_nmt.pipeline.plan.filter_jobs import filtered
from spa_nmt.pipeline.plan.graph import Graph
from spa_nmt.pipeline.plan.model import precision_setting

_MOSES_KEYS = ("tokenizer", "normalize_punctuation", "escape", "split_hyphens", "case")
_FILTER_KEYS = ("max_words", "max_ratio")
_BPE_KEYS = ("bpe_merges", "joint_bpe", "max_types")
_SEARCH_KEYS = ("beam", "lenpen", "max_len_a", "max_len_b")
_FILE_KIND_OF_PRETRAINED_KEY = {
    "dictionaries": "dict",
    "bpe_codes": "codes",
    "sentencepiece": "spm",
    "truecase_model": "truecase",
}


class DataJobs:
    """Adds the jobs to a graph, and holds the Refs by which later jobs read their results."""

    vocabulary: Ref
    sources: dict[str, Config]  # of the evaluation sets, by name
    sets: dict[str, Ref]
    # A pretrained model needs no data.train, and then these two are None.
    training_text: Ref | None
    corpus: Ref | None  # the same text, binarised for fairseq
    filtered: Ref | None = None  # with data.filter, the job that leaves the training text

    def __init__(self, graph: Graph, config: Config) -> None:
        self._graph = graph
        self._config = config
        self._languages = languages(config)
        self._preflight = Preflight.of(config)
        self._moses = {"languages": self._languages, "text": picked(config["text"], _MOSES_KEYS)}
        data = config["data"]

        self.training_text = self._collect() if data["train"] else None
        if self.training_text and "filter" in data:
            self.filtered = filtered(graph, config, self.training_text)
            self.training_text = self.filtered
        if "pretrained" in config:
            self.vocabulary = self._copy_vocabulary()
            shards = self._tokenise(self.vocabulary) if data["train"] else []
        else:
            shards = self._tokenise(None)
            self.vocabulary = self._learn_vocabulary(shards)

        self.sources = {"valid": data["valid"]}
        for group in SET_GROUPS:
            self.sources |= data[group]
        self.sets = {name: self.read_set(name, source) for name, source in self.sources.items()}
        self.corpus = self._binarise(shards) if shards else None

        refs_by_link = {
            "train": self.corpus,
            "train-text": self.training_text,
            "train-vocabulary": self.vocabulary,
            **self.sets,
        }
        graph.links |= {f"data/{name}": ref for name, ref in refs_by_link.items() if ref}

    def has_references(self, name: str) -> bool:
        return has_references(self.sources[name])

    def corpus_for(self, user: str) -> Ref:
        """Returns the corpus, or says that `user`, a system or a target, cannot do without it."""
        if self.corpus is None:
            raise SpaError(f"{user} needs training text.", "Add data.train, or leave it out.")
        return self.corpus

    def _collect(self) -> Ref:
        sources = self._config["data"]["train"]
        settings = {
            "sources": [identity_of(source) for source in sources],
            "languages": self._languages,
            "drop_copies": self._config["text"]["drop_copies"],
        }
        if self._preflight:
            settings["pairs_per_source"] = math.ceil(self._preflight.pairs / len(sources))
        return self._graph.add("collect", "", "read the corpus", settings, sources=sources)

    def _tokenise(self, pretrained_vocabulary: Ref | None) -> list[Ref]:
        data = self._config["data"]
        count = data["shards"]
        shards = []
        for index in range(count):
            position = f"{index + 1}/{count}"
            text: Config = {"corpus": self.training_text, "shard": [index, count]}
            if not all(map(has_references, data["train"])):
                translated = self._self_translate(f"the corpus, {position}", text)
                text = {"corpus": translated, "shard": [0, 1]}
            settings = {
                **self._moses,
                **picked(self._config["text"], _FILTER_KEYS),
                **text,
                "vocabulary": pretrained_vocabulary,
            }
            if adapter_of(self._config):
                settings["words_in_any_script"] = True
            label = f"tokenise {position}"
            shards.append(self._graph.add("tokenise", str(index + 1), label, settings))
        return shards

    def _learn_vocabulary(self, shards: list[Ref]) -> Ref:
        settings = {**self._moses, **picked(self._config["text"], _BPE_KEYS), "shards": shards}
        if self._preflight:
            settings["filled_to"] = self._preflight.vocabulary_size
        return self._graph.add("vocabulary", "", "learn BPE", settings)

    def _copy_vocabulary(self) -> Ref:
        pretrained = self._config["pretrained"]
        label = "copy the vocabulary"
        if hub_model := hub_model_of(self._config):
            settings = {
                "languages": self._languages,
                "model": pretrained["checkpoints"][0]["sha256"],
            }
            if prompt := prompt_of(self._config):
                settings["prompt"] = prompt
            else:
                settings["prefix"] = hub_model["prefix"]
            return self._graph.add("vocabulary", "", label, settings, huggingface=hub_model)
        files_by_kind = {
            kind: pretrained[key]
            for key, kind in _FILE_KIND_OF_PRETRAINED_KEY.items()
            if key in pretrained
        }
        hashes = {kind: [file["sha256"] for file in files] for kind, files in files_by_kind.items()}
        settings = {**self._moses, "files": hashes}
        return self._graph.add("vocabulary", "", label, settings, files=files_by_kind)

    def _binarise(self, shards: list[Ref]) -> Ref:
        parts = []
        for number, shard in enumerate(shards, 1):
            settings: Config = {"shard": shard, "vocabulary": self.vocabulary}
            if self._preflight:
                settings["tokens"] = self._preflight.training_tokens
            label = f"binarise {number}/{len(shards)}"
            parts.append(self._graph.add("binarise", str(number), label, settings))
        valid = self.sets["valid"]
        if not has_references(self.sources["valid"]):
            valid = self._self_translate("valid", {"set": valid})
        settings = {"parts": parts, "valid": valid, "vocabulary": self.vocabulary}
        return self._graph.add("merge", "", "join the corpus", settings)

    def _self_translate(self, name: str, text: Config) -> Ref:
        """Has the pretrained model translate text that lacks a target side."""
        settings = {
            "checkpoints": [self.import_model(seed=1) / MODEL],
            "vocabulary": self.vocabulary,
            "decoding": picked(self._config["decoding"], _SEARCH_KEYS),
            **precision_setting(self._config),
            **text,
        }
        return self._graph.add("self_translate", "", f"translate {name}", settings)

    def import_model(self, seed: int) -> Ref:
        """The seeds take the pretrained checkpoints in turn."""
        checkpoints = self._config["pretrained"]["checkpoints"]
        file = checkpoints[(seed - 1) % len(checkpoints)]
        settings = {"sha256": file["sha256"], "vocabulary": self.vocabulary}
        if adapter_of(self._config):
            settings["as_base"] = True
        hub_model = hub_model_of(self._config)
        context = {"huggingface": hub_model} if hub_model else {"file": file}
        return self._graph.add("import_model", "", f"read {file['path']}", settings, **context)

    def read_set(self, name: str, source: Config) -> Ref:
        original = source.get("shuffle", source)
        settings = {
            "source": identity_of(original),
            "languages": self._languages,
            "shuffle": "shuffle" in source,
        }
        if self._preflight and name in ("valid", "pool"):
            settings["sample"] = self._preflight.valid_sentences
        elif self._preflight:
            settings["sample"] = self._preflight.test_sentences
        label = f"read {name}"
        return self._graph.add("read_set", "", label, settings, sources=[original], name=name)

    def description(self, name: str) -> Ref:
        """Plans the count of a set's tokens, and of its sentences that training has seen."""
        settings = {
            "set": self.sets[name],
            "vocabulary": self.vocabulary,
            "corpus": self.training_text,
        }
        return self._graph.add("describe_set", "", f"count {name}", settings, name=name)

    def read_labels(self, name: str, source: Config) -> Ref:
        settings = without(identity_of(source), ["acceptable"])  # only the table uses that
        if self._preflight:
            settings["sample"] = self._preflight.rated_rows
        label = f"read the labels of {name}"
        job = self._graph.add("read_labels", "", label, settings, sources=[source])
        return self._graph.link(f"data/rated-{name}", job)

    def rulings(self, name: str, labels: Ref) -> Ref:
        """Plans the judge's reading of a rated set. All systems and seeds share it."""
        judge = self._config["evaluation"]["judge"]
        settings: Config = {"labels": labels, "languages": self._languages}
        if "url" in judge:
            rule = "ask_judge"
            settings |= picked(judge, ("url", "model"))
            context: Config = {"name": name}
        else:
            rule = "run_metricx"
            settings |= picked(judge, ("sha256", "precision"))
            context = picked(judge, ("huggingface", "tokenizer", "encoder_weights"))
        job = self._graph.add(rule, "", f"have the judge read {name}", settings, **context)
        return self._graph.link(f"data/rulings-{name}", job)
