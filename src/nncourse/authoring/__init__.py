"""Make an assignment ready for students: release it, verify it, and pack the handout."""
