"""Makes LLM prompt caches hit without changing what the model is told."""
