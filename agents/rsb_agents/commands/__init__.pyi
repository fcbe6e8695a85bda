from .ablate import ablate_main
from .dataset import dataset_main
from .evaluate import evaluate_main
from .finetune import finetune_main
from .train import train_main

__all__ = ["ablate_main", "dataset_main", "evaluate_main", "finetune_main", "train_main"]
