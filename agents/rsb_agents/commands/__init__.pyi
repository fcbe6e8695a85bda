from .ablate import ablate_main
from .evaluate import evaluate_main
from .finetune import finetune_main
from .train import train_main

__all__ = ["ablate_main", "evaluate_main", "finetune_main", "train_main"]
