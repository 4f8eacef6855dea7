"""Training with PyTorch, and tuning with Optuna."""
