"""Opening and scoring checkpoints: the one part of the runtime that needs PyTorch, imported on demand."""
