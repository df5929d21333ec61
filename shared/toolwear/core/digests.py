"""Telling whether what went into a result has changed."""

import hashlib

import msgspec


def digest_of(*records: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(records, order="deterministic")).hexdigest()[:24]
