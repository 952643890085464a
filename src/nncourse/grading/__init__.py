"""Repair a submission, run it confined, judge it and record the marks. See docs/architecture.md."""
