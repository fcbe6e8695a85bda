"""Stable-Baselines3's own SAC, whose action is the vector of weights: python examples/stock_sac.py [STEPS]"""

import sys

import gymnasium
from stable_baselines3 import SAC
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from rsb_env.environment import WeightedActions
from rsb_env.instances import load_suite

steps = int(sys.argv[1]) if sys.argv[1:] else 20_000
branching = gymnasium.make("rsb_env:Branching-v0", instances=load_suite("train")[:10], max_steps=100)
env = Monitor(WeightedActions(branching))
agent = SAC("MultiInputPolicy", env, buffer_size=steps, train_freq=8, seed=0, device="cpu").learn(steps)
mean, _ = evaluate_policy(agent, env, n_eval_episodes=5)
print(f"mean return {mean}")
