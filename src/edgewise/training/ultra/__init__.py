"""ULTRA from a checkpoint to a plan, fine-tuned or not."""
