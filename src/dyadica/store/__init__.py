"""What outlives a process: the model file, its checks and migrations, and checkpoints."""
