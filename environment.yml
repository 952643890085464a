# From the repository's root: micromamba create -f environment.yml (or conda env create).
name: nncourse
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - pytest
  - nbval
  - pip
  - pip:
      - --editable .
