"""The TXT records that a domain's owner publishes, and looking them up."""

from typing import Literal

from asyncpg import Record
from pydantic import BaseModel

from remit_common.refusals import Unavailable
from remit_common.shapes import Omittable
from remit_outbox_mail.settings import mail_settings

_LOOKUP_SECONDS = 5


class DnsRecord(BaseModel):
    purpose: Literal["ownership", "dkim"]
    type: Literal["TXT"] = "TXT"
    name: str
    value: str
    # Only in the answer to a verification.
    found: Omittable[bool | None] = None


def records_for(domain: Record) -> list[DnsRecord]:
    records = []
    if domain["status"] != "vouched":
        name, value = f"_remit.{domain['domain']}", f"remit-verification={domain['token']}"
        records.append(DnsRecord(purpose="ownership", name=name, value=value))
    if domain["dkim"]:
        name = f"{domain['dkim_selector']}._domainkey.{domain['domain']}"
        value = f"v=DKIM1; k=rsa; p={domain['dkim_public_key']}"
        records.append(DnsRecord(purpose="dkim", name=name, value=value))
    return records


async def is_published(record: DnsRecord) -> bool:
    from dns import asyncresolver, exception, name, resolver

    server = mail_settings().mail_dns_server
    try:
        asker = asyncresolver.Resolver(configure=server is None)
        if server:
            address, _, port = server.rpartition(":")
            asker.port, asker.nameservers = int(port), [address]
        answer = await asker.resolve(f"{record.name}.", "TXT", lifetime=_LOOKUP_SECONDS)
    except resolver.NXDOMAIN, resolver.NoAnswer, name.NameTooLong:
        return False
    except exception.DNSException as fault:
        raise Unavailable(f"DNS gave no answer for {record.name}.") from fault
    # A long value is published in pieces, and DNS consoles differ in the spaces that they keep.
    wanted = record.value.replace(" ", "").encode()
    return any(b"".join(each.strings).replace(b" ", b"") == wanted for each in answer)
