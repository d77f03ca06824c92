"""Checks the data that this process holds, and gives it a block of rows at a time."""
