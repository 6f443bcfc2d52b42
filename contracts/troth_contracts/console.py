"""What the console gives to programs. Its pages are for people, and are no contract."""

from troth_contracts.base import Contract

SIGN_IN_LINK_MINUTES = 10


class SignInLink(Contract, defer_build=False):
    path: str
    """From the server's root. It signs one browser in, once."""
