"""Run untrusted code: a fork server, restrictions, limits, a shell, and replay after a crash."""
