"""Diagnoses a log or reads the ledger, and presents the misses."""
