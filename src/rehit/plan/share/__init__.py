"""`--share`: takes one machine's text out of the prefix, so that a team reads one cache entry.

The result depends on the request alone. Signed conversations depend on it in turn, down to which spans are found: to
find or write anything differently, add a layout format.
"""
