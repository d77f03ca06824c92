"""How each array was made, and making it again after the server is lost.

`graph` is the record, `rebuild` replays it, and `bounds` keeps it small. The package knows no
`Array` and no kind of source: it is given steps, and the session to run them in.
"""
