# Which sentences are worth translating next? A model of image captions (Multi30k; Elliott et al., 2016) chooses from
# more captions and from everyday sentences (Tatoeba's contributors, CC BY 2.0), at a size that one core finishes in half an hour.
# Each address names a commit. A `stand_in` under downloads.folder (or $SPA_DATA) replaces its download.
name: multi30k_pool
source_lang: en
target_lang: de
seeds: 3

data:
  pairs: 20000
  train:
    source:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/train.en.gz
      stand_in: multi30k/train.en.gz
    target:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/train.de.gz
      stand_in: multi30k/train.de.gz
    lines: [1, 20000]
  valid:
    source:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/val.en.gz
      stand_in: multi30k/val.en
    target:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/val.de.gz
      stand_in: multi30k/val.de
    spread: 400
  test:
    test_2016_flickr:
      source:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/test_2016_flickr.en.gz
        stand_in: multi30k/test_2016_flickr.en
      target:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/test_2016_flickr.de.gz
        stand_in: multi30k/test_2016_flickr.de
  ood:
    tatoeba:
      source:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/eng-deu/tatoeba-test-v2021-08-07.eng
        stand_in: tatoeba_ende/test.en
      target:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/eng-deu/tatoeba-test-v2021-08-07.deu
        stand_in: tatoeba_ende/test.de
      spread: 1000
  pool:                             # whatever nearly repeats a set above is left out of it
    - lines: [20001, 29000]         # the captions that training does not read
      spread: 1500
      source:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/train.en.gz
        stand_in: multi30k/train.en.gz
      target:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/train.de.gz
        stand_in: multi30k/train.de.gz
    - spread: 3000
      source:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/eng-deu/tatoeba-test-v2021-08-07.eng
        stand_in: tatoeba_ende/train.en.gz
      target:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/eng-deu/tatoeba-test-v2021-08-07.deu
        stand_in: tatoeba_ende/train.de.gz

training: {epochs: 4, precision: bf16}   # on a CPU without AVX512-BF16 or AMX, fp32 is far faster
systems:
  standard: {seeds: 1}              # so the seeds share it and the two below; remove this line for three of each
  snapshot_ensemble: {members: 3, epoch_share: 0.5}
  spa_head: {epoch_share: 0.5}
compare: [standard, snapshot_ensemble, spa_head]
decoding: {beam: 2}
engine: {backend: auto}
# The study's figures belong to `replay: 1`. The default, 3, trains twice as long and forgets less.
acquisition: {words: 6000, test: [tatoeba], replay: 1}
tables: [acquisition]
