"""Runs a notebook: nbclient in the supervised process, and a kernel that is its child."""
