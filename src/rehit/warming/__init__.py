"""Warming from sample requests: once, from the command line or Python, or on a schedule."""
