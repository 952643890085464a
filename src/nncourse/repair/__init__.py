"""Choose a student's file, match its cells to the source, and rebuild the notebook."""
