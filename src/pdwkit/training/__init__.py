"""Training and tuning. PyTorch and Optuna are imported here and nowhere else."""
