"""Finding or starting a server, and a context's session on one start of it."""
