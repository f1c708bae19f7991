"""Sends a system prompt once, to a receiver that holds it. docs/dedup.md describes the protocol."""
