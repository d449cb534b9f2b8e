"""From scores to decisions: probabilities, familiarity, and what can be accepted."""
