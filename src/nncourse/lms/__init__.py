"""From an LMS download to submitted/, and from the gradebook back to the LMS."""
