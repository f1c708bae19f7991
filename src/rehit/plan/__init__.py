"""Decides how a request is arranged. Nothing here does I/O, reads a clock or tests a provider's name."""
