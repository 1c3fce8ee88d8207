# The German-English study of Xiao et al. (2020): retention curves and histograms on a test set that is half Dutch.
# Its poster gives no recipe, so these are the WMT16 settings of Anonymous (2022).
name: wmt13_de_en
paper: wmt13_de_en
source_lang: de
target_lang: en

data:
  pairs: 4500000
  train:
    - source:
        <<: &europarl
          url: http://www.statmt.org/wmt13/training-parallel-europarl-v7.tgz
          sha256: 0224c7c710c8a063dfd893b0cc0830202d61f4c75c17eb8e31836103d27d96e7
        member: training/europarl-v7.de-en.de
      target: {<<: *europarl, member: training/europarl-v7.de-en.en}
    - source:
        <<: &crawl
          url: http://www.statmt.org/wmt13/training-parallel-commoncrawl.tgz
          sha256: c7a74e2ea01ac6c920123108627e35278d4ccb5701e15428ffa34de86fa3a9e5
        member: commoncrawl.de-en.de
      target: {<<: *crawl, member: commoncrawl.de-en.en}
    - source:
        <<: &commentary
          url: http://www.statmt.org/wmt13/training-parallel-nc-v8.tgz
          sha256: df5801d6776190ea48e7241ee97100d81e2f89d7c352c9cd11432c8855c73c28
        member: training/news-commentary-v8.de-en.de
      target: {<<: *commentary, member: training/news-commentary-v8.de-en.en}
  valid: {sacrebleu: wmt13}
  test:
    newstest2014: {sacrebleu: wmt14/full, sentences: 3003}
  ood:
    dutch: {mtdata: Microsoft-ntrex-128-eng-nld, sentences: 1997}     # Dutch news, with English references
  retention:
    newstest2014: {mix: [newstest2014]}
    mixed: {mix: [newstest2014, dutch]}

text: {bpe_merges: 32000, max_types: 32768, max_words: 80, split_hyphens: false}
model: {size: base, dropout: 0.1}
training: {epochs: 31, batch_tokens: 458752, max_tokens: 3584, lr: 7.0e-4, warmup: 4000, average: 10}
systems:
  mc_dropout: {samples: 10}
compare: [standard, mc_dropout]
decoding: {beam: 4, lenpen: 0.6}
