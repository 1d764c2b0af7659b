"""Reads code without running it: its syntax, its parameters and what it needs."""
