"""Real Redis, PostgreSQL and S3 servers on free loopback ports."""

import contextlib
import json
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.service import free_port, until

_ROOT = Path(__file__).resolve().parents[2]


def missing(reason):
    (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") == "1" else pytest.skip)(reason)


def program(name):
    postgresql = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [os.environ["PATH"], *postgresql, "/usr/sbin", _ROOT / ".tools" / "env" / "bin"]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return found or missing(f"{name} is not installed")


class _Server:
    def __init__(self):
        # Not pytest's folder, which an account other than the tests' own cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="steadygraph-test-"))
        self.port = free_port()
        self.process = None
        self._account = {}

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [str(word) for word in self._command()],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._account,
            )
        until(self._is_up, type(self).__name__)

    def crash(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def down(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def _give_up_root(self):
        """PostgreSQL and PgBouncer refuse to run as root."""
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)

    def _is_up(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]
        try:
            self._probe()
        except Exception:
            return False
        return True

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process is not None:
            self.crash()
        shutil.rmtree(self.folder, ignore_errors=True)


class Redis(_Server):
    def __init__(self, options=("--save", ""), password=None):
        self._program = program("redis-server")
        super().__init__()
        self._options = options
        self._password = password
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def client(self):
        import redis

        return redis.Redis("127.0.0.1", self.port, password=self._password)

    def _command(self):
        return [self._program, *self._options, "--bind", "127.0.0.1", "--port", self.port]

    def _probe(self):
        self.client().ping()


class Postgres(_Server):
    def __init__(self, user="tester", password=None):
        initdb = Path(program("initdb")).resolve()
        self._program = initdb.with_name("postgres")
        super().__init__()
        self._login = {"user": user, "password": password}
        options = ["--auth", "trust"]
        if password:
            (self.folder / "password").write_text(password)
            (self.folder / "password").chmod(0o644)
            options = ["--auth", "scram-sha-256", "--pwfile", "password"]
        self._give_up_root()
        subprocess.run(
            [initdb, "-D", "data", "-U", user, "-E", "UTF8", "--locale=C", "--no-sync", *options],
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **self._account,
        )

    def execute(self, statement):
        with self._connect() as connection:
            connection.execute(statement)

    def new_database(self):
        """The URL of an empty schema, which is much quicker to make than a database."""
        name = f"test_{secrets.token_hex(4)}"
        self.execute(f"CREATE SCHEMA {name}")
        return f"postgresql://tester@127.0.0.1:{self.port}/postgres?options=-csearch_path%3D{name}"

    def crash(self):
        """No checkpoint is written, so the next start has to recover."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def _command(self):
        options = ["-h", "127.0.0.1", "-p", self.port, "-k", "", "-c", "fsync=off"]
        return [self._program, "-D", "data", *options]

    def _connect(self):
        import psycopg

        return psycopg.connect(
            host="127.0.0.1", port=self.port, dbname="postgres", autocommit=True, **self._login
        )

    def _probe(self):
        self._connect().close()


class PgBouncer(_Server):
    """In transaction mode, dealing transactions out over two connections to an empty database."""

    def __init__(self, postgres):
        self._program = program("pgbouncer")
        super().__init__()
        self._give_up_root()
        name = f"test_{secrets.token_hex(4)}"
        postgres.execute(f"CREATE DATABASE {name}")
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={postgres.port} user=tester\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
            "default_pool_size = 2\nserver_round_robin = 1\n"
        )
        self.url = f"postgresql://tester@127.0.0.1:{self.port}/{name}"

    def _command(self):
        return [self._program, "pgbouncer.ini"]

    def _probe(self):
        import psycopg

        psycopg.connect(self.url).close()


class S3(_Server):
    """SeaweedFS, with one bucket."""

    def __init__(self):
        self._program = program("weed")
        super().__init__()
        self._keys = {"accessKey": "tester", "secretKey": secrets.token_hex(16)}
        identity = {"name": "tester", "credentials": [self._keys], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self._ports = {
            f"{part}.port{grpc}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for grpc in ("", ".grpc")
        } | {"s3.port": self.port, "s3.port.iceberg": 0}
        self._endpoint = f"http://127.0.0.1:{self.port}"

    def new_storage(self):
        """Settings for an empty place in the bucket."""
        return {
            "storage_url": f"s3://tests/{secrets.token_hex(4)}",
            "s3_endpoint_url": self._endpoint,
            "s3_region": "us-east-1",
            "s3_access_key": self._keys["accessKey"],
            "s3_secret_key": self._keys["secretKey"],
        }

    def files(self, storage_url):
        prefix = storage_url.removeprefix("s3://tests/") + "/"
        listing = self._client().call_s3("list_objects_v2", Bucket="tests", Prefix=prefix)
        return [entry["Key"].removeprefix(prefix) for entry in listing.get("Contents", ())]

    def _client(self):
        import s3fs

        return s3fs.S3FileSystem(
            key=self._keys["accessKey"],
            secret=self._keys["secretKey"],
            endpoint_url=self._endpoint,
            client_kwargs={"region_name": "us-east-1"},
            config_kwargs={"retries": {"max_attempts": 0}},
            use_listings_cache=False,
        )

    def _command(self):
        return [
            *(self._program, "server", "-s3", "-s3.config=s3.json", f"-dir={self.folder}"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32"),
            *("-volume.minFreeSpace=10MiB", "-filer.localSocket=filer.sock"),
            "-s3.localSocket=s3.sock",
            *(f"-{name}={port}" for name, port in self._ports.items()),
        ]

    def _probe(self):
        client = self._client()
        if not client.exists("tests"):
            client.call_s3("create_bucket", Bucket="tests")
        client.pipe("tests/probe", b"probe")


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with S3() as server:
        yield server
