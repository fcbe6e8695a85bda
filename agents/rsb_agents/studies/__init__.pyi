from .finetuning import finetune
from .rewards import compare_rewards
from .running import run_studies
from .study import read_study

__all__ = ["compare_rewards", "finetune", "read_study", "run_studies"]
