def decide_leaf(problem, subproblem, deadline):
    return False
