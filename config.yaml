# The demo: English to German software messages, from the gettext catalogues of six Python packages.
# It takes about 20 minutes on two cores. `spa docs config` explains every key.
name: demo
source_lang: en
target_lang: de

data:
  # For your own text, write {source: train.en, target: train.de}, and drop `pairs` and `tokens`.
  train: {demo: train}
  pairs: 8000                       # roughly; with these two, planning needs no download
  tokens: 135000
  valid: {demo: valid}
  test:                             # in-domain; nothing here nearly repeats a training sentence
    test: {demo: test}
  ood:                              # what the model should know that it does not know
    dutch: {demo: dutch}            # the test messages in Dutch
    held_out: {demo: held_out}      # an application that training never saw
    licences: {demo: licences}      # legal prose
    shuffled: {shuffle: test}       # the test messages with their words out of order
  retention:
    test: {mix: [test]}
    mixed: {mix: [test, dutch]}     # half English, half Dutch, all with German references

compare: [standard, mc_dropout, deep_ensemble, snapshot_ensemble, spa_categorical, spa_laplace, spa_laplace_refit]

training: {epochs: 11}
students: {epochs: 3}
systems:
  deep_ensemble: {members: 3}
