"""The pseudonymous mode: a keyed hash in place of every plate and name, and no pictures."""

import codecs
import hmac

from hdtcore.plates.alphabet import fold
from hdtd.config import Config
from hdtd.credentials import generated_file
from hdtd.errors import UsageError
from hdtd.messages import Message

KEY_NAME = "pseudonyms.key"

_FEWEST_KEY_BYTES = 16


class Pseudonyms:
    """Hashes under one key. Without the key, trying every plate does not undo them."""

    def __init__(self, key: bytes) -> None:
        self._key = key
        self.key_id = self._hash("key", "")[:8]
        """Tells keys apart, and says nothing of one."""

    @classmethod
    def of(cls, config: Config) -> "Pseudonyms | None":
        """Return a configuration's, making the key if it names none; or None if it is off."""
        if not config.privacy.pseudonymous:
            return None
        path = config.privacy.key_file or generated_file(config.state_dir / KEY_NAME)
        key = path.read_bytes().removeprefix(codecs.BOM_UTF8).strip()
        if len(key) < _FEWEST_KEY_BYTES:
            raise UsageError(f"{path}: expected a key of {_FEWEST_KEY_BYTES} characters or more")
        return cls(key)

    def plate(self, text: str) -> str:
        """Return a plate's pseudonym. Look-alikes share one, since none can be forgiven later."""
        return self._hash("plate", fold(text).replace("I", "1"))

    def conceal(self, message: Message) -> Message:
        """Return a message with nothing in it that shows a plate or a name."""
        changes: Message = {}
        if "plates" in message:
            changes["plates"] = [
                plate | {"text": self.plate(plate["text"]), "characters": [], "candidates": []}
                for plate in message["plates"]
            ]
        elif message["type"] == "vehicle":
            match = message["match"]
            changes = {"text": self.plate(message["text"]), "snapshot": None, "key_id": self.key_id}
            changes["match"] = match and match | {"name": self._name(match["name"])}
        elif message["type"] == "access":
            changes = {"text": self.plate(message["text"]), "name": self._name(message["name"])}
        return message | changes

    def _name(self, name: str) -> str:
        return name and self._hash("name", name)

    def _hash(self, purpose: str, text: str) -> str:
        return hmac.digest(self._key, f"{purpose}:{text}".encode(), "sha256")[:10].hex().upper()
