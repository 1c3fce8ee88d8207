# The engine for NVIDIA GPUs: everything that rules run. An ordinary conda environment file.
name: spa-engine-cuda
channels: [conda-forge]
dependencies:
  - python=3.10.22
  - fairseq=0.12.3
  - pytorch 2.3.1.* cuda*
  - cuda-version=12.9
  - numpy=1.26.4
  - sentencepiece=0.1.96
  - hydra-core=1.3.7
  - omegaconf=2.3.1
  - h5py=3.16.0
  - sacrebleu=2.6.0
  - matplotlib-base=3.10.9
  - scikit-learn=1.7.2
  - scipy=1.15.2
  - safetensors=0.7.0
  - zstandard=0.25.0
  - jinja2=3.1.6
  - pyyaml=6.0.3
  - tqdm=4.70.0
  - polib=1.2.0
  - defusedxml=0.7.1
  - filelock=3.32.5
  - click=8.4.2
  - joblib=1.6.0
  - regex=2026.5.9
  - pytest=9.1.1
  - hypothesis=6.152.9
  - pip=26.2.1
  - pip:
      - sacremoses==0.2.0
      - subword-nmt==0.3.8
