"""Why a field was refused, in a person's words where the API's speak to a program."""

import re

from remit_common.refusals import Refusal

_WORDINGS = {
    r"Field required|String should have at least 1 character": "This is needed",
    r"String should have (at (?:least|most) \d+ characters)": r"Use \1",
    r"\w+ should have at least 1 item after validation.*": "Give at least one",
    r"\w+ should have (at (?:least|most) \d+) items? after validation.*": r"Give \1",
    r"Input should be greater than or equal to (\d+-\d+-\d+).*": r"Enter \1 or later",
    r"Input should be less than or equal to (\d+-\d+-\d+).*": r"Enter \1 or earlier",
    r"Input should be greater than or equal to (.+)": r"Enter \1 or more",
    r"Input should be less than or equal to (.+)": r"Enter \1 or less",
    r"Input should be ((?:greater|less) than .+)": r"Enter a number \1",
    r"Input should be a valid date.*": "Enter a date, such as 2027-01-31",
    r"Decimal input should have (no more than .+)": r"Use \1",
    r"(.+), or null for no limit": r"\1. Leave it empty for no limit",
    r".+: (line \d+ column \d+) \(char \d+\)": r"This is not valid JSON: see \1",
}
_A_PATTERN = "String should match pattern"
_A_TIME = "Enter a time, such as 09:30"
# What the API's regular expression asks for, by the last part of the field's name.
_SHAPES = {
    "agent_domain": "Enter a domain name, such as example.com",
    "currency": "Enter a code of three letters, such as USD",
    "email": "Enter one e-mail address, such as ada@example.com",
    "end": _A_TIME,
    "folder": "Use only unaccented letters, digits and punctuation",
    "host": "Enter only the server's name, such as imap.example.com",
    "name": "Use only letters, digits, - and _",
    "repository": "Enter its owner and name, such as acme/shop, not its web address",
    "start": _A_TIME,
    "tenant_id": "Enter the tenant's id, or its domain name",
}


def in_plain_words(refusal: Refusal) -> Refusal:
    fields = refusal.facts.get("fields", {})
    for name, cause in fields.items():
        fields[name] = _reworded(name, cause)
        refusal.detail = refusal.detail.replace(f"{name}: {cause}", f"{name}: {fields[name]}")
    return refusal


def _reworded(name: str, cause: str) -> str:
    if cause.startswith(_A_PATTERN):
        return _SHAPES.get(name.rpartition(".")[2], "This is not in a form that Remit can use")
    for pattern, wording in _WORDINGS.items():
        if found := re.fullmatch(pattern, cause):
            return found.expand(wording)
    return cause
