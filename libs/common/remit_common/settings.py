"""What every server reads from its environment. A service subclasses `Settings` to add its own."""

from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError
from yarl import URL

GATEWAY = "mcp-gateway"
CONSOLE = "console"
# The services that own data. Each has a database and a topic of its own.
SERVICES = (
    "identity",
    "tasks",
    "governance",
    "ci-proof",
    "billing",
    "outbox-mail",
    "runner",
)
BEHIND_GATEWAY = (*SERVICES, CONSOLE)


def package_of(service: str) -> str:
    return "remit_" + service.replace("-", "_")


def _without_final_slash(url: str) -> str:
    return url.rstrip("/")


def _origin_only(address: str) -> str:
    """As browsers write it, since `Host` and `Origin` headers are compared with it."""
    url = URL(address)
    if url.raw_path_qs != "/" or url.user or url.password or url.fragment:
        raise ValueError("give a scheme and a host only, such as https://remit.example.com")
    return str(url.origin())


WebAddress = Annotated[str, Field(pattern=r"^https?://[^/]"), AfterValidator(_without_final_slash)]

_KAFKA_SERVERS = r"^kafkas?://(([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(,|$))+$"
_OBJECT_STORE = r"^(file:///|s3://[^/])"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="REMIT_", env_ignore_empty=True, use_attribute_docstrings=True
    )

    # PostgreSQL's setting of that name, which a service may fix for its own statements.
    plan_cache_mode: ClassVar[str] = "auto"

    secret_key: SecretStr = Field(min_length=32)
    """Signs calls between services and claim ids, and encrypts stored secrets."""
    old_secret_keys: list[SecretStr] = []
    """Earlier values of the secret key, still accepted for reading, as a JSON list."""
    database_url: str = Field(pattern=r"^postgres(ql)?://", repr=False)
    """A server and a base name: with `/remit`, the tasks service uses `remit_tasks`."""
    database_connections: int = Field(default=8, ge=2)
    """The size of each process's pool."""
    redis_url: str = Field(pattern=r"^(rediss?|unix)://", repr=False)
    """Redis or Valkey: `redis://`, `rediss://` for TLS, or `unix://`."""
    kafka_url: str | None = Field(default=None, pattern=_KAFKA_SERVERS, repr=False)
    """`kafka://host:port[,host:port]`, or `kafkas://` for TLS. Without it, Redis Streams."""
    kafka_username: str | None = None
    """Signs in to Kafka by SASL, with `REMIT_KAFKA_PASSWORD`."""
    kafka_password: SecretStr | None = None
    """The password of that user."""
    kafka_sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    """`PLAIN` sends the password as it is, so use it with TLS."""
    kafka_ca_file: FilePath | None = None
    """The authorities that sign Kafka's certificates, in PEM. The default is the system's."""
    kafka_certificate_file: FilePath | None = None
    """A client certificate in PEM, for a Kafka that asks for one."""
    kafka_key_file: FilePath | None = None
    """That certificate's key, if it is in a file of its own."""
    object_store_url: str | None = Field(default=None, pattern=_OBJECT_STORE, repr=False)
    """Where files and audit checkpoints are kept: `s3://bucket/prefix` or `file:///folder`."""
    public_url: Annotated[WebAddress, AfterValidator(_origin_only)] = "http://127.0.0.1:8400"
    """The address at which people, agents and CI reach the gateway, without a path."""
    service_urls: dict[str, WebAddress] = {}
    """Where each service listens, as JSON. The default is `http://<service>:8400`."""
    outgoing_private_ranges: list[IPv4Network | IPv6Network] = []
    """Private ranges that addresses given by users may lead to, as JSON: `["10.1.0.0/16"]`."""
    host: str = Field(default="127.0.0.1", pattern=r"^[\w.:%-]+$")
    """The address on which `remit serve` listens."""
    port: int = Field(default=8400, ge=1, le=65535)
    """The port on which it listens."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """For Remit's own messages."""

    @field_validator("database_url", "redis_url")
    @classmethod
    def _can_be_taken_apart(cls, url: str) -> str:
        try:
            _ = urlsplit(url).port
        except ValueError:
            # The error itself would quote a part of the password.
            raise ValueError("the port is no number. In a password, write / as %2F") from None
        return url

    @field_validator("kafka_password")
    @classmethod
    def _comes_with_a_user(cls, password: Any, info: ValidationInfo) -> Any:
        if bool(password) != bool(info.data.get("kafka_username")):
            raise ValueError("set both this and REMIT_KAFKA_USERNAME, or neither")
        return password

    @field_validator("kafka_ca_file", "kafka_certificate_file")
    @classmethod
    def _needs_tls(cls, file: Path | None, info: ValidationInfo) -> Path | None:
        if file and not (info.data.get("kafka_url") or "").startswith("kafkas:"):
            raise ValueError("it has no effect unless REMIT_KAFKA_URL starts with kafkas://")
        return file

    def url_of(self, service: str) -> str:
        return self.service_urls.get(service, f"http://{service}:8400")

    def database_of(self, service: str) -> str:
        base = urlsplit(self.database_url).path.strip("/") or "remit"
        return f"{base}_{service.replace('-', '_')}"


def load_settings[S: BaseSettings](settings_type: type[S]) -> S:
    """Read the environment, or stop the process naming each wrong setting but not its value."""
    try:
        return settings_type()
    except ValidationError as error:
        problems = (f"REMIT_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise SystemExit("\n".join(problems)) from None
    except SettingsError as error:
        # Its text is all that says which field it could not decode.
        name = str(error).split('"')[1]
        raise SystemExit(f"REMIT_{name.upper()}: Input should be valid JSON") from None


_loaded: dict[type[BaseSettings], Any] = {}


def settings_of[S: BaseSettings](settings_type: type[S]) -> S:
    """The running service's settings, read once."""
    if settings_type not in _loaded:
        _loaded[settings_type] = load_settings(settings_type)
    settings: S = _loaded[settings_type]
    return settings
