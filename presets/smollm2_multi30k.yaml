# SPA with adapters on a small language model: SmolLM2-135M, from German to English, on Multi30k (Elliott et al., 2016).
# A `stand_in` under downloads.folder (or $SPA_DATA) replaces its download. docs/studies/llm-study.md has the results.
name: smollm2_multi30k
source_lang: de
target_lang: en
pretrained:
  huggingface: HuggingFaceTB/SmolLM2-135M-Instruct
  prompt: 'German: {source}\nEnglish:'
  examples: [[Eine Frau liest im Garten ein Buch., A woman is reading a book in the garden.]]
  adapter: {rank: 16}

data:
  pairs: 2000
  store_shards: 2
  train:
    source:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/train.de.gz
      stand_in: multi30k/train.de.gz
    target:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/train.en.gz
      stand_in: multi30k/train.en.gz
    lines: [1, 2000]                # the store covers all of these, whatever share a student reads
  valid:
    source:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/val.de.gz
      stand_in: multi30k/val.de
    target:
      url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/val.en.gz
      stand_in: multi30k/val.en
    lines: [1, 200]
  test:
    test_2016_flickr:
      source:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/test_2016_flickr.de.gz
        stand_in: multi30k/test_2016_flickr.de
      target:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/test_2016_flickr.en.gz
        stand_in: multi30k/test_2016_flickr.en
      lines: [1, 300]
  ood:
    mscoco:                         # other captions (Elliott et al., 2017)
      source:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/test_2017_mscoco.de.gz
        stand_in: multi30k/test_2017_mscoco.de
      target:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/test_2017_mscoco.en.gz
        stand_in: multi30k/test_2017_mscoco.en
      lines: [1, 150]
    tatoeba:                        # everyday sentences (Tatoeba's contributors, CC BY 2.0)
      source:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/eng-deu/tatoeba-test-v2021-08-07.deu
        stand_in: tatoeba_ende/test.de
      target:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/eng-deu/tatoeba-test-v2021-08-07.eng
        stand_in: tatoeba_ende/test.en
      lines: [1, 150]
    news:                           # newstest2014 (the WMT organisers)
      source:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/eng-deu/newstest2014.deu
        stand_in: newstest_ende/newstest2014.de
      target:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/eng-deu/newstest2014.eng
        stand_in: newstest_ende/newstest2014.en
      lines: [1, 100]
    french:                         # the test set's own captions, in French (Elliott et al., 2017)
      source:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/test_2016_flickr.fr.gz
        stand_in: multi30k/test_2016_flickr.fr
      target:
        url: https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw/test_2016_flickr.en.gz
        stand_in: multi30k/test_2016_flickr.en
      lines: [1, 100]

# `precision: bf16` is faster on a GPU, and on a CPU with AVX512-BF16 or AMX.
training: {batch_tokens: 512, save_minutes: 5}
decoding: {max_len_a: 1.0, max_len_b: 10}   # English takes half as many of this model's tokens as German
systems:
  snapshot_ensemble: {members: 3, epoch_share: 0.25}
  spa_laplace_refit: {epoch_share: 0.25}
compare: [standard, adapted, snapshot_ensemble, spa_laplace, spa_laplace_refit]
tables: [quality, detection, ranking, datasets]
evaluation: {ood_recipe: encoder}   # the recipe of the published tables
