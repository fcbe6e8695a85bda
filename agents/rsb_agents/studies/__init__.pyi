from .finetuning import finetune
from .running import run_studies
from .study import read_study

__all__ = ["finetune", "read_study", "run_studies"]
