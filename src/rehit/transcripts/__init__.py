"""Reads the usage in the transcripts that coding agents keep. No prompt text is kept or shown."""
