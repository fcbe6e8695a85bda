format: 2
seed: 0
steps: 400
env:
  suite: mine.csv
validation:
  suite: held-out.csv
arithmetic: null
