"""`remit receipt`: checks a receipt with no server."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from remit.failures import CommandFailed

app = typer.Typer(help="Check the receipts of approved tasks.", no_args_is_help=True)

_MAX_BYTES = 2 * 2**20
_FETCH_AGAIN = "Do not rely on it. Fetch it again from /api/v1/tasks/{id}/receipt."


@app.command()
def verify(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    public_key: Annotated[
        str | None,
        typer.Option(
            envvar="REMIT_PUBLIC_KEY",
            help="The organisation's, from /api/v1/signing-key. Without it, the key is fetched "
            "from there with REMIT_TOKEN.",
        ),
    ] = None,
) -> None:
    """Check a receipt's signature, offline. Exits with 1 if anything in it was changed."""
    from remit_common.signatures import is_signed_by

    receipt = _read(file)
    key = public_key.strip() if public_key else _key_from_server()
    if receipt["public_key"] != key:
        raise CommandFailed(f"{file} does not name the organisation's key.", _FETCH_AGAIN)
    if not is_signed_by("receipt", receipt, key):
        raise CommandFailed(f"The signature of {file} does not match its content.", _FETCH_AGAIN)
    try:
        lines = _summary(receipt)
    except KeyError, TypeError:
        raise _not_a_receipt(file, "it lacks some of a receipt's fields") from None
    for line in lines:
        # Names are other people's text, and must not steer the terminal.
        print("".join(letter if letter.isprintable() else " " for letter in line))


def _key_from_server() -> str:
    """The key that a receipt names proves nothing: a forger would name their own."""
    from remit.client import Client

    try:
        with Client.from_environment() as client:
            key: str = client.get("/signing-key")["public_key"]
    except CommandFailed as failure:
        raise CommandFailed(
            f"The organisation's public key is needed, and could not be fetched. {failure}",
            "To check offline, give it as --public-key or REMIT_PUBLIC_KEY.",
        ) from None
    return key


def _read(file: Path) -> dict[str, Any]:
    with file.open("rb") as source:
        content = source.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise _not_a_receipt(file, "it is larger than 2 MB")
    try:
        receipt = json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise _not_a_receipt(file, f"it is not valid JSON ({error})") from None
    if not isinstance(receipt, dict) or not {"public_key", "signature"} <= receipt.keys():
        raise _not_a_receipt(file, "it has no public_key or no signature")
    return receipt


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a repeated field, a reader might see one value while the other was checked."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a field is repeated")
    return fields


def _not_a_receipt(file: Path, cause: str) -> CommandFailed:
    return CommandFailed(f"{file} is not a receipt: {cause}.", _FETCH_AGAIN)


def _summary(receipt: dict[str, Any]) -> list[str]:
    owner, proof = receipt["owner"], receipt["proof"]
    return [
        f"The signature is valid for the key {receipt['public_key']}",
        f"Task      {receipt['title']} ({receipt['task_id']}), version {receipt['version']}",
        f"Done by   {receipt['author']['name']}" + (f", for {owner['name']}" if owner else ""),
        f"Proof     {proof['required']} required, {proof['provided'] or 'none'} provided",
        f"Approved  by {receipt['approved_by']['name']} at {receipt['approved_at']}",
        *([f"Cost      {receipt['cost']} {receipt['currency']}"] if "cost" in receipt else []),
        f"Audit     entry {receipt['audit']['seq']}, hash {receipt['audit']['hash']}",
        *(f"Marked    {mark['kind']}: {mark['detail']}" for mark in receipt["marks"]),
    ]
