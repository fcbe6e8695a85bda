"""sb3-contrib's MaskablePPO on the environment as it is: python examples/maskable_ppo.py [STEPS]"""

import sys

import gymnasium
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from rsb_env.instances import load_suite

steps = int(sys.argv[1]) if sys.argv[1:] else 20_000
env = Monitor(gymnasium.make("rsb_env:Branching-v0", instances=load_suite("train")[:10], max_steps=100))
agent = MaskablePPO("MultiInputPolicy", env, n_steps=256, seed=0, device="cpu").learn(steps)
mean, _ = evaluate_policy(agent, env, n_eval_episodes=5)
print(f"mean return {mean}")
