# SPA with adapters on a 7B-class translator: Qwen2.5-7B-Instruct, from German to English, on News Commentary.
# It has NOT been run, and its settings are untuned. `spa plan --profile slurm` sizes it, and
# `spa run preflight --profile slurm` measures it. `spa docs adapters` says what to ask SLURM for.
name: qwen7b_de_en
source_lang: de
target_lang: en
pretrained:
  huggingface: Qwen/Qwen2.5-7B-Instruct
  adapter: {rank: 16}
  sizes:                            # from its config.json, for `spa plan` where the Hub cannot be reached
    hidden_size: 3584
    intermediate_size: 18944
    num_hidden_layers: 28
    num_attention_heads: 28
    num_key_value_heads: 4
    vocab_size: 152064
    tie_word_embeddings: false
    dtype: bfloat16

data:
  pairs: 100000
  train:
    source:
      <<: &commentary
        url: http://data.statmt.org/wmt16/translation-task/training-parallel-nc-v11.tgz
        sha256: cfe8ab047e05043476e498ee765c98e939c7b7d6d294e856344c84476b619d6a
      member: training-parallel-nc-v11/news-commentary-v11.de-en.de
    target: {<<: *commentary, member: training-parallel-nc-v11/news-commentary-v11.de-en.en}
    lines: [1, 100000]
  store_shards: 4
  valid: {sacrebleu: wmt21, sentences: 1000}
  test:
    wmt22: {sacrebleu: wmt22, sentences: 1984}      # the model may have seen any public test set
  ood:
    khresmoi: {mtdata: Lindat-khresmoi_summary_test-2-deu-eng, sentences: 1000}
    french: {sacrebleu: mtnt2019, pair: fr-en}

training: {precision: bf16, batch_tokens: 8192, max_tokens: 1024, recompute: true}
compare: [standard, adapted, deep_ensemble, snapshot_ensemble, spa_laplace, spa_laplace_refit]
tables: [quality, detection, ranking, datasets]
