# The exact versions that readvec is tested with. `--sdm conda` builds this environment,
# and `make install` takes its pins from here.
channels:
  - conda-forge
  - bioconda
dependencies:
  - python=3.14
  - c-compiler  # for cutadapt
  - kraken2>=2.1.2,<3
  - pip
  - pip:
      - biopython==1.89
      - charset-normalizer==3.5.3
      - cutadapt==5.2
      - dnaio==1.2.4
      - h5py==3.16.0
      - huggingface_hub==2.10.0
      - isal==1.9.1
      - jinja2==3.1.6
      - jsonschema==4.26.0
      - numpy==2.6.0
      - openpyxl==3.1.5
      - pandas==3.1.2
      - pyarrow==27.0.0
      - pyyaml==6.0.5
      - safetensors==0.8.0
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - snakemake==9.27.2
      - snakemake-executor-plugin-slurm==2.8.0
      - snakemake-executor-plugin-slurm-jobstep==0.6.1
      - tabulate==0.10.0
      - threadpoolctl==3.8.0
      - thrift==0.25.0
      - tokenizers==0.23.3
      - torch==2.16.0
      - tqdm==4.70.2
      - transformers==5.27.1
      - xopen==2.1.0
