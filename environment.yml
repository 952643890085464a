# From the repository's root: micromamba create -f environment.yml (or conda env create).
name: nncourse
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - nbgrader>=0.9.5,<0.10
  - jupyterlab>=4.4,<5
  - numpy>=2.2
  - scipy>=1.15
  - scikit-learn>=1.8
  - pandas>=3
  - matplotlib-base>=3.10
  - pytest
  - nbval
  - pip
  - pip:
      - --editable .
