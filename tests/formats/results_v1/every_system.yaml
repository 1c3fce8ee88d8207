name: toy
source_lang: en
target_lang: de
data:
  train:
    source: train.en
    target: train.de
  valid:
    source: valid.en
    target: valid.de
  test:
    test:
      source: test.en
      target: test.de
  ood:
    foreign:
      source: foreign.txt
  shards: 2
  store_shards: 2
text:
  bpe_merges: 120
model:
  dim: 32
  ffn_dim: 64
  heads: 2
  encoder_layers: 1
  decoder_layers: 1
training:
  epochs: 8
  batch_tokens: 300
  lr: 0.015
  average: 1
students:
  epochs: 1
  k: 8
systems:
  deep_ensemble:
    members: 2
  snapshot_ensemble:
    members: 2
  limited_ensemble:
    members: 2
  logistic:
    like: spa_laplace
    student: logistic
  spa_gaussian:
    mu:
    - 0.0001
    - 0.001
decoding:
  beam: 2
  logit_samples: 4
evaluation:
  bootstrap: 50
  match_lengths: true
compare:
- standard
- mc_dropout
- self_distillation
- s2d
- deep_ensemble
- distillation
- limited_ensemble
- limited_student
- snapshot_ensemble
- spa_categorical
- spa_dirichlet
- spa_gaussian
- spa_laplace
- spa_laplace_refit
- logistic
tables:
- quality
- diversity
- detection
- overview
- datasets
- topk
- ensemble_size
- retention
- claims
plugins:
- plugin.py
topk:
  k:
  - 8
  - full
  systems:
  - spa_laplace
ensemble_size:
  members: 3
  systems:
  - snapshot_ensemble
