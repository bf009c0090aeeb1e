"""Signed JSON documents, shared by the service that makes them and by whoever checks them."""

import base64
from collections.abc import Mapping
from typing import Any, Literal

import orjson
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

# One key signs both, and neither may pass for the other.
Purpose = Literal["receipt", "audit checkpoint"]


def public_key_of(key: Ed25519PrivateKey) -> str:
    return base64.b64encode(key.public_key().public_bytes_raw()).decode()


def signature_for(purpose: Purpose, document: Mapping[str, Any], key: Ed25519PrivateKey) -> str:
    return key.sign(_signed_bytes(purpose, document)).hex()


def is_signed_by(purpose: Purpose, document: Mapping[str, Any], public_key: str) -> bool:
    try:
        signature = bytes.fromhex(document["signature"])
        key = Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key, validate=True))
        key.verify(signature, _signed_bytes(purpose, document))
    except InvalidSignature, KeyError, TypeError, ValueError:
        return False
    # Hexadecimal can be spelt in other ways, which would be a change that goes unseen.
    return bool(signature.hex() == document["signature"])


def _signed_bytes(purpose: Purpose, document: Mapping[str, Any]) -> bytes:
    fields = {name: value for name, value in document.items() if name != "signature"}
    return f"remit {purpose}\n".encode() + orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)
