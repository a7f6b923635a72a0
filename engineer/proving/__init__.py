"""What "proved" means. An attempt, the merge queue and `verify` all ask this package."""
