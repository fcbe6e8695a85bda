site_name: RSB
theme: readthedocs

nav:
  - index.md
  - tutorial.md
  - glossary.md
  - Learning:
      - environment.md
      - proof.md
      - rewards.md
      - training.md
      - evaluation.md
      - benchmark.md
      - ablations.md
      - instances.md
  - Your own ideas:
      - own-network.md
      - strategies.md
      - moves.md
      - algorithms.md
      - own-agents.md
      - extending.md
  - Verifying:
      - Command line and Python: command-line.md
      - verifier.md
      - rounding.md
      - work.md
      - networks.md
      - curves.md
      - large.md
      - Specifications: specifications.md
      - Behaviour trees: trees.md
  - Results:
      - learned.md
      - schedule.md
      - policy.md
      - paper.md
      - figures.md
  - Reference:
      - rsb: reference/rsb.md
      - rsb_env: reference/rsb_env.md
      - rsb_trees: reference/rsb_trees.md
      - rsb_agents: reference/rsb_agents.md
      - architecture.md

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
