"""From Lhotse cuts to training batches."""
