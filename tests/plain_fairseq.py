"""Models made by fairseq's own commands, with none of our code. Run with the engine's Python: FOLDER MODEL..."""

import os
import sys
from pathlib import Path

import toy

SMALL = "--encoder-layers 2 --decoder-layers 2 --encoder-embed-dim 32 --encoder-ffn-embed-dim 64"
MODELS = {
    "pre": "--encoder-normalize-before --decoder-normalize-before --share-all-embeddings",
    "post": "--share-decoder-input-output-embed --max-source-positions 64 --max-target-positions 64",
    "learned": "--encoder-learned-pos --decoder-learned-pos --activation-fn gelu --layernorm-embedding "
    "--no-scale-embedding --activation-dropout 0.1 --eval-bleu --eval-bleu-args {}",
}


def command(name, arguments):
    from importlib import import_module

    sys.argv = [name, *arguments.split()]
    import_module(f"fairseq_cli.{name}").cli_main()


def main(folder, *models):
    from sacremoses import MosesTokenizer
    from subword_nmt.apply_bpe import BPE
    from subword_nmt.learn_bpe import learn_bpe

    toy.write_corpus(Path(folder))
    os.chdir(folder)
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    texts = {}
    for language in ("en", "de"):
        moses = MosesTokenizer(language)
        for split in ("train", "valid", "test"):
            lines = Path(f"{split}.{language}").read_text().splitlines()
            texts[split, language] = [moses.tokenize(line, True, return_str=True) for line in lines]
    with open("codes", "w") as out:
        learn_bpe(texts["train", "en"] + texts["train", "de"], out, 120)
    with open("codes") as codes:
        bpe = BPE(codes)
    for (split, language), lines in texts.items():
        toy.write_lines(f"{split}.bpe.{language}", map(bpe.segment, lines))
    command(
        "preprocess",
        "-s en -t de --trainpref train.bpe --validpref valid.bpe --testpref test.bpe --joined-dictionary",
    )
    for name in models:
        command(
            "train",
            f"data-bin --arch transformer {SMALL} {MODELS[name]} --optimizer adam --lr 0.006 --max-tokens 300 "
            "--lr-scheduler inverse_sqrt --warmup-updates 30 --max-epoch 6 --criterion label_smoothed_cross_entropy "
            f"--label-smoothing 0.1 --save-dir {name} --no-epoch-checkpoints --save-interval 6 --validate-interval 6 "
            "--encoder-attention-heads 2 --decoder-attention-heads 2 --num-workers 0 --log-format none --cpu",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
