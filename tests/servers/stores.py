"""MinIO and Garage, each as a single node with one key."""

import socket
import subprocess
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from .environment import CONDA, isolated


class NotInstalled(Exception):
    pass


def free_ports(count: int) -> list[int]:
    held = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in held]
    for each in held:
        each.close()
    return ports


class Store:
    """An S3 server that keeps its data in `folder`. `client` is boto3's, straight to it."""

    name: str
    region = "us-east-1"
    # Garage takes only keys of this form.
    key = "GK" + "0123456789ab" * 2
    secret = "5ec2e7" * 10 + "abcd"

    def __init__(self, folder: Path) -> None:
        self.program = CONDA / "bin" / self.name
        if not self.program.exists():
            raise NotInstalled(f"{self.name} is not installed: ./dev does so with micromamba")
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.port, self.second_port = free_ports(2)
        self.url = f"http://127.0.0.1:{self.port}"
        self.start()
        self.client = self.client_at(self.url)
        self.wait_until(self.answers)

    def start(self) -> None:
        raise NotImplementedError

    def launch(self, *arguments: str | Path, **variables: str) -> None:
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", self.program, *arguments],
                env={**isolated(self.folder), **variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + 120
        while not ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.close()
                log = (self.folder / "log").read_text()
                raise RuntimeError(f"{self.name} did not start:\n{log}")
            time.sleep(0.05)

    def answers(self) -> bool:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            self.client.list_buckets()
        except (BotoCoreError, ClientError):
            return False
        return True

    def client_at(self, url: str, **settings: Any) -> Any:
        """A boto3 client for this store, or for a proxy before it. It does not retry."""
        import boto3
        from botocore.config import Config

        usual = {"proxies": {}, "s3": {"addressing_style": "path"}}
        config = Config(**{**usual, "retries": {"total_max_attempts": 1}, **settings})
        session = boto3.Session(self.key, self.secret, region_name=self.region)
        return session.client("s3", endpoint_url=url, config=config)

    def variables(self, url: str | None = None) -> dict[str, str]:
        """What directs a client to this store, or to a proxy before it."""
        return {
            "AWS_ENDPOINT_URL": url or self.url,
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": self.region,
            "AWS_DEFAULT_REGION": self.region,
        }

    def new_bucket(self) -> str:
        name = f"b{uuid.uuid4().hex[:12]}"
        self.client.create_bucket(Bucket=name)
        return name

    def close(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class MinIO(Store):
    name = "minio"

    def start(self) -> None:
        self.launch(
            *("server", "--quiet", "--address", f"127.0.0.1:{self.port}", self.folder / "data"),
            MINIO_ROOT_USER=self.key,
            MINIO_ROOT_PASSWORD=self.secret,
            MINIO_SITE_REGION=self.region,
            MINIO_BROWSER="off",
            MINIO_UPDATE="off",
            MINIO_CALLHOME_ENABLE="off",
            # It otherwise takes a gigabyte for buffers as it starts.
            MINIO_CI_CD="on",
            MINIO_API_REQUESTS_MAX="1024",
            MINIO_SCANNER_SPEED="slowest",
        )


class Garage(Store):
    name = "garage"

    def start(self) -> None:
        config = self.folder / "garage.toml"
        config.write_text(f"""
            metadata_dir = "{self.folder}/meta"
            data_dir = "{self.folder}/data"
            db_engine = "sqlite"
            replication_factor = 1
            compression_level = "none"
            rpc_bind_addr = "127.0.0.1:{self.second_port}"
            rpc_public_addr = "127.0.0.1:{self.second_port}"
            rpc_secret = "{self.secret}"
            [s3_api]
            s3_region = "{self.region}"
            api_bind_addr = "127.0.0.1:{self.port}"
        """)

        def garage(*arguments: str, check: bool = True) -> subprocess.CompletedProcess[str]:
            command = [str(self.program), "-c", str(config), *arguments]
            env = isolated(self.folder)
            return subprocess.run(command, env=env, capture_output=True, text=True, check=check)

        self.launch("-c", config, "server", RUST_LOG="warn")
        self.wait_until(lambda: garage("status", check=False).returncode == 0)
        node = garage("node", "id", "-q").stdout.partition("@")[0]
        garage("layout", "assign", "-z", "local", "-c", "100G", node)
        garage("layout", "apply", "--version", "1")
        garage("key", "import", "--yes", "-n", "tests", self.key, self.secret)
        garage("key", "allow", "--create-bucket", self.key)
