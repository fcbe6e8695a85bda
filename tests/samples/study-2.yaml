format: 2
arithmetic: rounded
base: settings-2.yaml
variants:
  base:
