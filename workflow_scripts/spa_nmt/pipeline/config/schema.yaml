# The shape of a config. docs/config.md explains every key, and a test holds the two together.
$defs:
  name: &name {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$', title: "a name of letters, digits, '_', '.' and '-'"}
  names: &names {type: array, items: *name, minItems: 1, uniqueItems: true}
  text: &text {type: string, minLength: 1}
  texts: &texts {type: [array, string], items: *text, minItems: 1}
  count: &count {type: integer, minimum: 1}
  whole: &whole {type: integer, minimum: 0}
  rate: &rate {type: number, exclusiveMinimum: 0}
  amount: &amount {type: number, minimum: 0}
  share: &share {type: number, minimum: 0, maximum: 1}
  flag: &flag {type: boolean}
  language: &language {type: string, pattern: '^[a-z]{2,8}(-[a-z0-9]{2,8})*$', title: a language code such as en or pt-br}
  k: &k {type: [integer, string], minimum: 1, pattern: ^full$, title: a number or 'full'}
  mu: &mu {type: [number, string], minimum: 0, pattern: ^auto$, title: a number or 'auto'}
  file: &file
    type: [string, object]
    additionalProperties: false
    properties:
      path: *text
      url: {type: string, pattern: '^https?://', title: an http or https address}
      sha256: {type: string, pattern: '^[0-9a-fA-F]{64}$', title: 64 hexadecimal digits}
      md5: {type: string, pattern: '^[0-9a-fA-F]{32}$', title: 32 hexadecimal digits}
      member: *text
      stand_in: *text
      encoding: *text
  source_keys: &source_keys
    source: *file
    target: *file
    tsv: *file
    csv: *file
    xlsx: *file
    sheet: *text
    quoted: *flag
    translator: *text
    columns: {type: array, items: {type: [integer, string], minimum: 1}, minItems: 1, maxItems: 2}
    header: *flag
    separator: &separator {type: string, pattern: '^([^"\r\n]|tab|\\t)$', title: one character or 'tab'}
    encoding: *text
    tmx: *file
    gettext: *file
    wmt_xml: *file
    sacrebleu: *text
    pair: *text
    mtdata: *text
    demo: {enum: [train, valid, test, dutch, held_out, licences]}
    lines: {type: array, items: *count, minItems: 2, maxItems: 2}
    spread: *count
    reverse: *flag
    source_only: *flag
    sentences: *count
  source: &source {type: object, additionalProperties: false, properties: *source_keys}
  ood: &ood
    type: object
    propertyNames: *name
    additionalProperties: {<<: *source, properties: {<<: *source_keys, shuffle: *name}}
  schedule: &schedule
    epochs: *count
    patience: *count
    schedule: {enum: [inverse_sqrt, linear]}
    lr: *rate
    warmup: {type: [integer, string], minimum: 0, pattern: ^auto$, title: a number of updates or 'auto'}
    warmup_from: *amount
    average: {<<: *count, type: [integer, array], items: *count, minItems: 1}
  student: &student
    <<: *schedule
    k: *k
    tail: {enum: [censored, even]}
    lambda: {<<: *share, type: [number, array], items: *share, minItems: 1}
    mu: {<<: *mu, type: [number, string, array], items: *mu, minItems: 1}
    temperature: *rate
    select_by: {enum: [bleu, auroc]}
    scale_start: {enum: [constant, random]}

type: object
additionalProperties: false
required: [name, source_lang, target_lang, data]
properties:
  name: *name
  source_lang: *language
  target_lang: *language
  seeds: *count
  compare: *names
  tables: {type: array, uniqueItems: true}
  plugins: *texts
  paper: {enum: [wmt16_en_de, wmt20_en_ru, wmt13_de_en]}
  data:
    type: object
    additionalProperties: false
    required: [valid, test]  # and `train`, unless the model is pretrained
    properties:
      train: {<<: *source, type: [object, array], items: *source, minItems: 1}
      train_stand_in: {type: object, additionalProperties: false, required: [source], properties: {source: *text, target: *text}}
      valid: *source
      test: {type: object, minProperties: 1, propertyNames: *name, additionalProperties: *source}
      ood: *ood
      ood_valid: *ood
      pool: {<<: *source, type: [object, array], items: *source, minItems: 1}
      retention:
        type: object
        propertyNames: *name
        additionalProperties:
          <<: *source
          properties: {<<: *source_keys, mix: {type: array, minItems: 1, items: {<<: *source, type: [string, object]}}}
      rated:
        type: object
        propertyNames: *name
        additionalProperties:
          type: object
          additionalProperties: false
          required: [labels, columns]
          properties:
            labels: *file
            columns: {type: array, items: {type: [integer, string], minimum: 1}, minItems: 3, maxItems: 3}
            scores: {type: array, items: {type: [integer, string], minimum: 1}, minItems: 1}
            lower_is_better: *flag
            post_edits: *flag
            acceptable: {type: number}
            separator: *separator
            quoted: *flag
            sheet: *text
            encoding: *text
      filter:
        type: object
        additionalProperties: false
        properties:
          keep: {<<: *rate, maximum: 1}
          max_risk: *share
          first_pass: *flag
          head: *text
      pairs: *count
      tokens: *count
      shards: *count
      store_shards: *count
  text:
    type: object
    additionalProperties: false
    properties:
      tokenizer: {enum: [moses, none]}
      normalize_punctuation: *flag
      escape: *flag
      split_hyphens: *flag
      case: {enum: [keep, lower, truecase]}
      bpe_merges: *count
      joint_bpe: *flag
      max_types: {type: integer, minimum: 16}
      max_words: *count
      max_ratio: {type: number, minimum: 1}
      drop_copies: *flag
      max_dropped: *share
  model:
    type: object
    additionalProperties: false
    properties:
      size: {enum: [tiny, small, base, big]}
      dim: {type: integer, minimum: 4}
      ffn_dim: *count
      heads: *count
      encoder_layers: *count
      decoder_layers: *count
      norm: {enum: [pre, post]}
      share_embeddings: {enum: [all, decoder, none]}
      activation: {enum: [relu, gelu]}
      dropout: {type: number, minimum: 0, exclusiveMaximum: 1}
  training:
    type: object
    additionalProperties: false
    properties:
      <<: *schedule
      batch_tokens: *count
      max_tokens: *count
      label_smoothing: {type: number, minimum: 0, exclusiveMaximum: 1}
      weight_decay: *amount
      clip_norm: *amount
      precision: {enum: [fp32, bf16, fp16]}
      fairseq_args: {type: [array, string], items: {type: [string, number]}}
      save_minutes: *amount
      fsdp: *flag
      recompute: *flag
  students: {type: object, additionalProperties: false, properties: *student}
  systems:
    type: object
    propertyNames: *name
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        <<: *student
        like: *name
        seeds: *count
        start: *name
        teacher: *name
        student: *name
        members: *count
        repeats: *flag
        cycle_epochs: *count
        epoch_share: {type: number, exclusiveMinimum: 0, maximum: 1}
        min_lr: *rate
        max_lr: *rate
        samples: {type: integer, minimum: 2, maximum: 1000}
        noise: *rate
        focus: *share
        perturb: *share
        foreign: {type: [number, string], minimum: 0, maximum: 1, pattern: ^auto$, title: a share or 'auto'}
  decoding:
    type: object
    additionalProperties: false
    properties:
      beam: {<<: *count, maximum: 1000}
      lenpen: {type: number, minimum: -10, maximum: 10}
      max_len_a: {<<: *amount, maximum: 1000}
      max_len_b: {<<: *count, maximum: 100000}
      logit_samples: {type: integer, minimum: 2, maximum: 10000}
      noise_seed: {<<: *whole, maximum: 9223372036854775807}
      estimator: {enum: [auto, sampled, second_order]}
  evaluation:
    type: object
    additionalProperties: false
    properties:
      baseline: *name
      bootstrap: {type: integer, minimum: 10}
      beam_temperature: *rate
      match_lengths: *flag
      judge:
        type: object
        additionalProperties: false
        required: [model]
        properties: {model: *text, url: *text, precision: {enum: [fp32, bf16, int8]}, replay_share: *share}
      ood_recipe: {enum: [combined, leverage, encoder]}
      false_alarm_rate: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
  pretrained:
    type: object
    additionalProperties: false
    properties:
      huggingface: *text
      revision: *text
      prefix: {type: string}
      prompt: *text
      examples: {type: [string, array], minLength: 1, items: {type: array, items: *text, minItems: 2, maxItems: 2}}
      adapter:
        type: object
        additionalProperties: false
        properties:
          rank: {<<: *count, maximum: 4096}
          alpha: *rate
          dropout: {type: number, minimum: 0, exclusiveMaximum: 1}
          modules: *texts
          scale_rank: {<<: *count, maximum: 4096}
      sizes:
        type: object
        additionalProperties: false
        required: [hidden_size, intermediate_size, num_hidden_layers, vocab_size]
        properties:
          {hidden_size: *count, intermediate_size: *count, num_hidden_layers: *count, num_attention_heads: *count,
           num_key_value_heads: *count, vocab_size: *count, tie_word_embeddings: *flag, dtype: {enum: [float32, bfloat16, float16]}}
      checkpoints: *texts
      dictionaries: *text
      bpe_codes: {<<: *texts, maxItems: 2}
      sentencepiece: {<<: *texts, maxItems: 2}
      truecase_model: {<<: *texts, maxItems: 2}
  engine:
    type: object
    additionalProperties: false
    properties:
      {device: {enum: [cpu, cuda]}, python: *text, threads: *count, cpu_ranks: *count, decode_tokens: *count,
       backend: {enum: [torch, auto]}}
  downloads:
    type: object
    additionalProperties: false
    properties: {folder: *text, mirror: {type: string, pattern: '^https?://', title: an http or https address}}
