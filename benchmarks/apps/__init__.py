"""Made-up apps that miss the cache in the ways that real ones do. Nothing here is recorded traffic."""
