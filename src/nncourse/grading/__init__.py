"""Repair a submission, run it confined, judge it, record the marks: docs/architecture.md."""
