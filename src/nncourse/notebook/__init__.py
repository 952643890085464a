"""Read any saved notebook, look into its code, and make its contents safe to show."""
