"""Fine-tuning the shipped policy on one network, and measuring whether that helped."""
