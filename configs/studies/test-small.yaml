# The runs of defaults.yaml on the test part of the small suites. Choose nothing by it.
like: defaults.yaml
evaluation: {suites: [small]}
