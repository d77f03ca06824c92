"""Moves rows between this process and the workers."""
