#!/usr/bin/env python3
"""Verifies one Counterfoil proof, as docs/proof-format.md specifies.

    FOIL_NOTARY_SECRET=... python3 verify.py < reply.json

Exits 0 if it is valid, and 1 if not. Ed25519 needs the `cryptography` package.
"""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
import math
import os
import sys
from decimal import Decimal


def unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return dict(pairs)


def double(value: float) -> str:
    """Spells a double as ECMAScript does."""
    if not math.isfinite(value):
        raise ValueError("a number is too large for a double")
    if value == 0:
        return "0"
    return format(Decimal(repr(value)).normalize(), "f" if 1e-6 <= abs(value) < 1e21 else "e")


def canonical(value: object) -> str:
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be"))
        return "{" + ",".join(f"{canonical(key)}:{canonical(value[key])}" for key in keys) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    return double(value) if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def decode(text: str) -> bytes:
    raw = base64.urlsafe_b64decode(text + "==")
    if base64.urlsafe_b64encode(raw).rstrip(b"=").decode() != text:
        raise ValueError("not strict base64url")
    return raw


def accepts(key: str, message: bytes, mac: bytes) -> bool:
    if "ed25519-public" not in key.lower() and not key.startswith("ed25519:"):
        return len(key.encode()) >= 32 and hmac.compare_digest(
            hmac.digest(key.encode(), message, "sha256"), mac
        )
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(key.removeprefix("ed25519-public:"))).verify(
            mac, message
        )
    except (InvalidSignature, ValueError):
        return False
    return True


def verify(text: str, keys: list[str]) -> dict[str, str]:
    """Returns what the proof vouches for, or raises ValueError."""
    try:
        reply = json.loads(text, object_pairs_hook=unique)
        proof = reply if "signature" in reply else reply["proof"]
        data, timestamp = reply["data"], proof["timestamp"]
        version, claims, mac = proof["signature"].split(".")
    except (AttributeError, KeyError, RecursionError, TypeError) as error:
        raise ValueError("expected data, timestamp and signature") from error
    key_id, nonce, kind, method, path, trial = decode(claims).decode().split(" ", 5)
    if kind == "bytes" and isinstance(data, str):
        data = {"sha256": hashlib.sha256(data.encode()).hexdigest()}
    message = f"{version}.{claims}\n{timestamp}\n{canonical(data)}".encode()
    if not any(accepts(key, message, decode(mac)) for key in keys):
        raise ValueError("the signature does not match")
    return {
        "key": key_id,
        "nonce": nonce,
        "method": method,
        "path": path,
        "trial": trial,
        "timestamp": timestamp,
    }


if __name__ == "__main__":
    lines = [line.strip() for line in os.environ.get("FOIL_NOTARY_SECRET", "").split("\n")]
    try:
        proven = verify(
            sys.stdin.buffer.read().decode("utf-8-sig"), [k for k in lines if not k.startswith("# ")]
        )
    except ValueError as refusal:
        print(json.dumps({"valid": False, "reason": str(refusal)}))
        sys.exit(1)
    print(json.dumps({"valid": True, **proven}))
