"""The protocol: links to one start of a server, and what it says of an array."""
