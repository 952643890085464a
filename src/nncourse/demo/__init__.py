"""`nncourse demo`: the instructor's week on a sample class, in a scratch course."""
