site_name: RSB
theme: readthedocs

nav:
  - index.md
  - Learn:
      - learn/tutorial.md
      - learn/environment.md
      - learn/proof.md
      - learn/tabular.md
      - learn/vector.md
      - learn/rewards.md
      - learn/agents.md
      - learn/paper.md
      - learn/moves.md
      - learn/verifier.md
  - How to:
      - how-to/training.md
      - how-to/evaluation.md
      - how-to/ablations.md
      - how-to/own-agents.md
      - how-to/extending.md
      - how-to/algorithms.md
      - how-to/own-network.md
      - how-to/strategies.md
      - how-to/verifying.md
      - how-to/questions.md
      - how-to/trees.md
  - Reference:
      - reference/glossary.md
      - reference/benchmark.md
      - reference/instances.md
      - reference/tensorboard.md
      - reference/work.md
      - reference/results.md
      - reference/measuring.md
      - reference/networks.md
      - reference/specifications.md
      - reference/rounding.md
      - reference/certificates.md
      - reference/tree-language.md
      - rsb: reference/rsb.md
      - rsb_env: reference/rsb_env.md
      - rsb_agents: reference/rsb_agents.md
      - rsb_trees: reference/rsb_trees.md

validation:
  omitted_files: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents]
          options:
            members: false # a member is promised to users only where the reference names it
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_attribute_values: false
            show_root_heading: true
            show_source: false
            docstring_options:
              warn_missing_types: false
