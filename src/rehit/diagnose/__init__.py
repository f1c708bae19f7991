"""Why a request missed the cache: the cause, the place and the price."""
