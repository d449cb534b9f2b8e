"""How each classifier is trained across executors."""
