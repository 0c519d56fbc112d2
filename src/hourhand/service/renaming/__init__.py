"""Reports that have left the project: carrying one to its new name, or retiring it."""
