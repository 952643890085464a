"""Marking by hand: the page, the marking sheets, and similar work."""
