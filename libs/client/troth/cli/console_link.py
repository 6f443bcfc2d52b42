"""How a command offers a way in to the console."""

import troth
from troth_contracts.errors import TrothError


def invitation(link: str) -> str:
    from troth_contracts.console import SIGN_IN_LINK_MINUTES

    return (
        f"Open the console with this link, once, within {SIGN_IN_LINK_MINUTES} minutes:\n  {link}"
    )


def invitation_to(url: str, token: str) -> str:
    """A stack that cannot make a link stays up."""
    try:
        with troth.Client(url, token, timeout=10, patience=0) as client:
            return invitation(client.console_link())
    except TrothError as error:
        return f"The console is at {url}. There is no link to it: {error.detail}"
