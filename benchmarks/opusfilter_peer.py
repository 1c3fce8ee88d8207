"""OpusFilter's filter by sentence embeddings, with LaBSE. filter_speed.py starts it.

It runs in an environment of its own: `pip install opusfilter sentence-transformers`. It reads
lists of pairs as JSON, and writes each list's cosines and CPU-seconds.
"""

import json
import sys
import time

import torch
from opusfilter import FilterABC
from opusfilter.embeddings import SentenceEmbeddingFilter
from sentence_transformers import SentenceTransformer

CHUNK = 200  # OpusFilter's default


class Labse:
    """Has the one method of LASER that the filter calls."""

    def __init__(self) -> None:
        self._model = SentenceTransformer("sentence-transformers/LaBSE", device="cpu")

    def embed_sentences(self, sentences, languages):
        return self._model.encode(sentences)


class LabseFilter(SentenceEmbeddingFilter):
    """OpusFilter's own constructor loads LASER, and offers no other encoder."""

    def __init__(self) -> None:
        FilterABC.__init__(self)
        self.languages = ["source", "target"]
        self.embedding_model = Labse()
        self.nn_model = None
        self.chunksize = CHUNK


def main() -> None:
    torch.set_num_threads(1)
    peer = LabseFilter()
    results = {}
    for name, pairs in json.load(sys.stdin).items():
        list(peer.score(pairs[:8]))
        started = time.process_time()
        cosines = [float(cosine) for (cosine,) in peer.score(pairs)]
        results[name] = {"cosines": cosines, "seconds": time.process_time() - started}
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main()
