"""Arrays whose values wait until they are needed.

`graph` is the record. `steps` and `ufuncs` add to it, for arguments that `checks` and `operands`
have prepared. `evaluation` has the plugin `array` compute it, and `keeping` decides what else is
then stored.
"""
