"""The dashboard: one page of figures from the ledger, served live or written to a file."""
