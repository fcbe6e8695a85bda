"""How large a specification may be. Together these keep the reader under 2 GB."""

MAX_CHARACTERS = 200_000_000  # after gunzip
MAX_VARIABLES = 1_000_000
MAX_NESTING = 1_000
MAX_DISJUNCTS = 200_000  # as written, and after expansion
MAX_OPERANDS = 100_000  # in one comparison
MAX_COEFFICIENTS = 2_000_000  # in all constraints that are not bounds on one input
MAX_PRODUCTS = 1_000  # different products of variables
MAX_FACTOR_COEFFICIENTS = 10_000  # in all their factors
MAX_COMPUTED_STEPS = 5_000  # operands and operators in the terms of a typed query that become nodes of the network
MAX_STORED_NUMBERS = 80_000_000  # in all boxes and goals
MAX_VERSION2_COMMAND = 4_000_000  # characters that the vnnlib package parses between looks at the deadline
MAX_NUMBER_LENGTH = 1_100  # room for any float64 written out in full
MAX_EXACT_BITS = 8_192  # in the numerator or denominator of a computed constant
