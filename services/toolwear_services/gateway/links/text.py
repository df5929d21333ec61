"""Text as devices send it."""

# Python's stand-ins for bytes that it could not decode.
_AS_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}


def decoded(content: bytes, encoding: str = "utf-8-sig") -> str:
    return readable(content.decode(encoding, errors="surrogateescape"))


def readable(text: str) -> str:
    """Adapters pass on the controller's own bytes. Read as Latin-1, different names stay different."""
    return text if text.isascii() else text.translate(_AS_LATIN_1).encode(errors="replace").decode()
