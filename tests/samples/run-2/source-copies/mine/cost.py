def reward(split):
    return -2 - split.depth
