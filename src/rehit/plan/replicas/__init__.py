"""Replicas plan as one by telling each other what every request taught them. A note holds numbers, never text."""
