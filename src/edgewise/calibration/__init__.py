"""From scores to probabilities that are true of undocumented edges."""
