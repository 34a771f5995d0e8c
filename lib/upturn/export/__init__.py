"""From the warehouse's tables to files for training."""
