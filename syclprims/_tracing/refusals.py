"""How the code that stands in for a dpnp function declines a call.

It may also raise whatever bad arguments cause. dpnp then gets the call, and raises its own error.
"""


class Unfusable(Exception):
    """The call is left to dpnp. The message says why."""


class Unsettled(Unfusable):
    """The call can't follow what is recorded, but may fuse once that has been launched."""


class NoWork(Exception):
    """The call is dpnp's, but only moves data to or from the host."""
