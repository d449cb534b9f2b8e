"""Stated limits, past which input is refused."""

MAX_CLASSES = 2000
