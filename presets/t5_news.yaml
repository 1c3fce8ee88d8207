# SPA on a broad-domain model that someone else trained: t5-small, from English to German, on WMT's news.
# A `stand_in` under downloads.folder (or $SPA_DATA) replaces its download. docs/studies/t5-study.md has the results.
# It is sized for one core. The paper has five members, a beam of 4, and epochs where this has shares of one.
name: t5_news
source_lang: en
target_lang: de
pretrained: {huggingface: google-t5/t5-small}
seeds: 3

data:
  pairs: 18700
  tokens: 680000
  train:                            # other years' test sets (the WMT organisers)
    - {sacrebleu: wmt08}
    - {sacrebleu: wmt10}
    - {sacrebleu: wmt11}
    - {sacrebleu: wmt12}
    - {sacrebleu: wmt15}
    - {sacrebleu: wmt16}
    - {sacrebleu: wmt17}
  train_stand_in: {source: news_ende/train.en, target: news_ende/train.de}
  valid:
    source:
      url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/eng-deu/newstest2013.eng
      stand_in: newstest_ende/newstest2013.en
    target:
      url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/eng-deu/newstest2013.deu
      stand_in: newstest_ende/newstest2013.de
    spread: 200
  test:
    newstest2014:
      source:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/eng-deu/newstest2014.eng
        stand_in: newstest_ende/newstest2014.en
      target:
        url: https://raw.githubusercontent.com/Helsinki-NLP/OPUS-MT-testsets/ac0f19c0be3cb4e0d9450fcb2d7a9847c4bdd180/testsets/eng-deu/newstest2014.deu
        stand_in: newstest_ende/newstest2014.de
      spread: 300
  ood:                              # the second half of each file
    medline:                        # WMT's biomedical task; Abdul Rauf and Yvon (2024)
      source: &medline
        url: https://raw.githubusercontent.com/fyvo/WMT-Biomed-Test/34853c925de87e64f9175f83bfb4d4d3f2c9de42/Sentence%20level%20test%20sets/medline19_en2fr.en
        stand_in: medline/medline19.en
      lines: [267, 533]
    rocs_mt:                        # Reddit; Bawden and Sagot (2023)
      source: &rocs_mt
        url: https://raw.githubusercontent.com/rbawden/RoCS-MT/634527889d0bea4ecd0f61a8adb99ffba27a0c34/v1/src/RoCS-MT.src.raw-manseg.en
        stand_in: rocs_mt/raw.en
      target:
        url: https://raw.githubusercontent.com/rbawden/RoCS-MT/634527889d0bea4ecd0f61a8adb99ffba27a0c34/v1/ref/RoCS-MT.ref.de
        stand_in: rocs_mt/ref.de
      lines: [962, 1922]
      spread: 300
    kftt:                           # Wikipedia on Kyoto; Neubig (2011)
      source: &kftt
        url: http://www.phontron.com/kftt/download/kftt-data-1.0.tar.gz
        member: kftt-data-1.0/data/orig/kyoto-test.en
        stand_in: kftt/kyoto-test.en
      lines: [581, 1160]
      spread: 300
  ood_valid:                        # the first halves, on which settings are chosen
    medline_valid: {source: *medline, lines: [1, 266], spread: 100}
    rocs_mt_valid: {source: *rocs_mt, lines: [1, 961], spread: 100}
    kftt_valid: {source: *kftt, lines: [1, 580], spread: 100}
  rated:
    mlqe_pe:                        # professional translators' ratings; Fomicheva et al. (2020)
      labels:
        url: https://raw.githubusercontent.com/sheffieldnlp/mlqe-pe/2a670a1140416cf80507b5a829659383c878feb8/data/direct-assessments/dev/en-de-dev.tar.gz
        member: en-de-dev/dev.ende.df.short.tsv
        stand_in: mlqe_pe_ende/da.dev.tsv
      columns: [original, translation, z_mean]

# On a CPU without AVX512-BF16 or AMX, bf16 is far slower than `precision: fp32`.
training: {batch_tokens: 1024, precision: bf16}
decoding: {beam: 2}
engine: {backend: auto}
students: {k: full, epochs: 1}
systems:
  snapshot_ensemble: {members: 3, max_lr: 1.0e-3, epoch_share: 0.04}
  spa_laplace: {epoch_share: 0.04}
  constant_start: {like: spa_laplace, scale_start: constant}
  untrained: {like: spa_laplace, epoch_share: 0.001, warmup_from: 0, seeds: 1}    # one update, at a rate of 0
  high_mu: {like: spa_laplace, mu: 3.0e-6, seeds: 1}
  spa_laplace_refit: {epoch_share: 0.04, seeds: 1}
  spa_head: {epoch_share: 0.04, seeds: 1}
compare: [standard, snapshot_ensemble, spa_laplace, untrained, spa_laplace_refit, spa_head]
tuning: {systems: [spa_laplace, constant_start, high_mu]}
claims: {two_members: false}
evaluation: {baseline: snapshot_ensemble, ood_recipe: encoder}    # the recipe of the published tables
tables: [tuning, quality, detection, overview, claims, datasets]
