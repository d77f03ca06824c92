"""Many clients on one server, while ranks and clients are killed."""
