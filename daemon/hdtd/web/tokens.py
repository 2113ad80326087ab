"""The token that opens the page and the API, and the cookies that stand for it in a browser."""

import hmac
import time
from pathlib import Path

from hdtd.config import Config
from hdtd.credentials import generated_file
from hdtd.errors import UsageError
from hdtd.sections import host_and_port, is_loopback
from hdtd.web.settings import check_token

COOKIE_SECONDS = 30 * 86400


class Token:
    """A secret, with where the operator can find it.

    A cookie is an expiry time signed with the token. So it outlives a restart, a new token ends
    them all, and none reveals the token.
    """

    def __init__(self, secret: str, place: str) -> None:
        self._secret, self.place = secret.encode(), place
        # Cookies ignore ports, and one machine may run several daemons.
        self.cookie_name = f"hdtd-{self._signature('name')[:8]}"

    @classmethod
    def of(cls, config: Config) -> "Token | None":
        """Return the one that is given; or else, if others can reach the server, a kept one."""
        http = config.http
        if http.token is not None:
            return cls(http.token.get_secret_value(), "http.token or HDTD_HTTP_TOKEN")
        if http.token_file is not None:
            return cls(read_token(http.token_file), str(http.token_file))
        if is_loopback(host_and_port(http.bind)[0]) and not http.allowed_hosts:
            return None
        path = generated_file(generated_token_path(config.state_dir))
        return cls(read_token(path), str(path))

    def matches(self, offered: str) -> bool:
        """Say whether a text is the token, in a time that does not tell how near it was."""
        return hmac.compare_digest(offered.strip().encode(errors="replace"), self._secret)

    def new_cookie(self) -> str:
        """Return the value of a cookie that is good from now."""
        expiry = str(int(time.time()) + COOKIE_SECONDS)
        return f"{expiry}.{self._signature(expiry)}"

    def accepts_cookie(self, cookie: str) -> bool:
        """Say whether a cookie was made with this token and is still good."""
        expiry, _, signature = cookie.partition(".")
        return (
            cookie.isascii()
            and expiry.isdecimal()
            and hmac.compare_digest(signature, self._signature(expiry))
            and int(expiry) > time.time()
        )

    def _signature(self, text: str) -> str:
        return hmac.digest(self._secret, text.encode(), "sha256").hex()


def generated_token_path(state_dir: Path) -> Path:
    """Return where a token is kept if the daemon had to make one."""
    return state_dir / "http-token"


def read_token(path: Path) -> str:
    """Return the token in a file, or raise UsageError."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return check_token(file.read(4096))
    except OSError as error:
        raise UsageError(f"cannot read the token in {path}: {error.strerror}") from error
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from error
