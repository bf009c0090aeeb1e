"""A real S3 server on loopback: SeaweedFS, with one bucket and credentials that it checks."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.components import conda_prefix, free_port
from tests.support.waiting import eventually

BUCKET, KEY_ID, SECRET = "remit", "test-key", "test-secret"


@dataclass
class S3Server:
    url: str

    @property
    def settings(self):
        return {
            "REMIT_OBJECT_STORE_URL": f"s3://{BUCKET}",
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ALLOW_HTTP": "true",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    @property
    def store(self):
        return S3Store(
            BUCKET,
            endpoint=self.url,
            region="us-east-1",
            access_key_id=KEY_ID,
            secret_access_key=SECRET,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def sizes(self, folder):
        return [each["size"] for each in self.store.list(folder).collect()]

    def takes_writes(self):
        """An administrator's first write also makes the bucket."""
        try:
            return self.store.put("ready", b"ready")
        except BaseError, OSError:
            return False


@contextmanager
def s3_server(folder):
    weed = conda_prefix("seaweedfs", "seaweedfs") / "bin" / "weed"
    folder.mkdir()
    identity = {
        "name": "remit",
        "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    command = [weed, "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}"]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.volumeSizeLimitMB=64"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-volume.minFreeSpace=100MiB"]
    command += [f"-{part}.localSocket={part}.sock" for part in ("filer", "s3")]
    command += [f"-{option}={port}" for option, port in ports.items()]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        server = S3Server(f"http://127.0.0.1:{ports['s3.port']}")
        eventually(server.takes_writes, seconds=120)
        yield server
    finally:
        process.kill()
        process.wait()
