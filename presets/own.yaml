# An experiment on your own text: one sentence a line, raw and untokenised, plain or compressed.
# Everything that is not set here has a default that suits the size of the corpus (`spa docs config`).
name: mine
source_lang: en
target_lang: de

data:
  train: {source: train.en, target: train.de}     # or a list; also {tsv: F}, csv, xlsx, tmx, gettext
  valid: {source: valid.en, target: valid.de}     # for every choice, and for calibration; 1,000 lines or more
  test:                                           # in-domain sets; the first is the headline
    mytest: {source: test.en, target: test.de}
  ood:                                            # text that the model should doubt; a target is optional
    shuffled: {shuffle: mytest}
    # medical: {source: medical.en}

# What the tables hold. Without deep_ensemble, one standard model is trained instead of five.
compare: [standard, deep_ensemble, snapshot_ensemble, spa_categorical, spa_laplace, spa_laplace_refit]

# seeds: 3
# model: {size: small}                            # tiny, small, base or big
# training: {epochs: 20}
# systems:
#   deep_ensemble: {members: 3}
#   laplace_k128: {like: spa_laplace, k: 128}
# pretrained: {huggingface: Helsinki-NLP/opus-mt-en-de}
# pretrained: {checkpoints: [model.pt], dictionaries: data-bin, bpe_codes: codes}
