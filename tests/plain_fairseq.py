"""Models that fairseq's own commands make, with none of our code.

Run it with the engine's Python: `plain_fairseq.py FOLDER MODEL...`.
"""

import os
import sys
from importlib import import_module
from pathlib import Path

import toy

LANGUAGES = ("en", "de")
SPLITS = ("train", "valid", "test")
MODELS = {
    "pre": "--encoder-normalize-before --decoder-normalize-before --share-all-embeddings",
    "post": """
        --share-decoder-input-output-embed --max-source-positions 64 --max-target-positions 64
    """,
    "learned": """
        --encoder-learned-pos --decoder-learned-pos --activation-fn gelu --layernorm-embedding
        --no-scale-embedding --activation-dropout 0.1 --eval-bleu --eval-bleu-args {}
    """,
}
PREPROCESS = """
    -s en -t de --trainpref train.bpe --validpref valid.bpe --testpref test.bpe --joined-dictionary
"""
TRAIN = """
    data-bin --arch transformer --encoder-layers 2 --decoder-layers 2 --encoder-embed-dim 32
    --encoder-ffn-embed-dim 64 --encoder-attention-heads 2 --decoder-attention-heads 2
    --optimizer adam --lr 0.006 --lr-scheduler inverse_sqrt --warmup-updates 30 --max-tokens 300
    --max-epoch 6 --criterion label_smoothed_cross_entropy --label-smoothing 0.1
    --no-epoch-checkpoints --save-interval 6 --validate-interval 6
    --num-workers 0 --log-format none --cpu
"""


def run_fairseq(command, arguments):
    sys.argv = [command, *arguments.split()]
    import_module(f"fairseq_cli.{command}").cli_main()


def write_subword_corpus():
    """Tokenises the corpus in the current folder, and applies BPE codes that it learns from it."""
    from sacremoses import MosesTokenizer
    from subword_nmt.apply_bpe import BPE
    from subword_nmt.learn_bpe import learn_bpe

    texts = {}
    for language in LANGUAGES:
        moses = MosesTokenizer(language)
        for split in SPLITS:
            lines = Path(f"{split}.{language}").read_text().splitlines()
            texts[split, language] = [moses.tokenize(line, True, return_str=True) for line in lines]
    with open("codes", "w") as out:
        learn_bpe(texts["train", "en"] + texts["train", "de"], out, 120)
    with open("codes") as codes:
        bpe = BPE(codes)
    for (split, language), lines in texts.items():
        toy.write_lines(f"{split}.bpe.{language}", map(bpe.segment, lines))


def main(folder, *models):
    toy.write_corpus(Path(folder))
    os.chdir(folder)
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    write_subword_corpus()
    run_fairseq("preprocess", PREPROCESS)
    for name in models:
        run_fairseq("train", f"{TRAIN} {MODELS[name]} --save-dir {name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
