"""Supervises the user's code from outside its processes, and trusts nothing that they write.

Every import here delays the user's first line, which is why there is no `typing`, `dataclasses`,
`pathlib` or `shutil`.
"""
