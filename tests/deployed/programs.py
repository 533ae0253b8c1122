"""Starts PostgreSQL, nginx and the application servers, each in a temporary folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from xmlrpc.client import ServerProxy

import psycopg
import trustme

from tests.support import ROOT

# The servers' certificates come from here, since clients speak HTTP/2 only over TLS.
AUTHORITY = trustme.CA()
PROXY_READ_TIMEOUT = 2
PACKAGES = {"nginx": "nginx-light", "initdb": "postgresql", "postgres": "postgresql"}

GUNICORN = "gunicorn --no-control-socket --bind 127.0.0.1:{port} {module}:create_app()"
SERVERS = {
    "threads": f"{GUNICORN} --threads 16",
    "gevent": f"{GUNICORN} --worker-class gevent",
    "aiohttp": f"{GUNICORN} --worker-class aiohttp.GunicornWebWorker",
    "uvicorn": "uvicorn --port {port} --factory {module}:create_app --no-access-log",
    # Hypercorn holds the socket of a client that has left until its keep-alive time is up.
    "hypercorn": "hypercorn --bind 127.0.0.1:{port} {module}:create_app()"
    " --certfile server.pem --keyfile server.pem --keep-alive 1",
}

# Apart from one timeout and its own files, nginx keeps its defaults, which include buffering.
NGINX_CONF = """
daemon off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass {upstream}; }}
        location /impatient/ {{ proxy_pass {upstream}; proxy_read_timeout {timeout}s; }}
    }}
}}
"""


def find_program(name):
    """Returns a program's path, or None. Debian keeps these off an ordinary user's PATH."""
    folders = [*os.get_exec_path(), "/usr/sbin", *sorted(glob("/usr/lib/postgresql/*/bin"))]
    return shutil.which(name, path=os.pathsep.join(folders))


def wait_until(look, is_done=bool, seconds=10):
    """Calls `look` until its result passes `is_done` or the time is up, and returns that result."""
    give_up = time.monotonic() + seconds
    while not is_done(result := look()) and time.monotonic() < give_up:
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def unprivileged_folder():
    """Gives a folder, and the options that run a program as its owner. PostgreSQL refuses root."""
    with TemporaryDirectory(prefix="agui-deployed-") as folder:
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            yield Path(folder), {"user": "nobody", "group": 65534, "extra_groups": []}
        else:
            yield Path(folder), {}


@contextmanager
def running(command, folder, is_ready, **options):
    """Runs a program with its output in `folder/log`. On leaving, ends it and all its children."""
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=folder, stdout=log, stderr=log, start_new_session=True, **options
        )
    try:
        wait_until(lambda: process.poll() is not None or is_ready(), seconds=60)
        assert is_ready(), f"{command} did not start"
        yield
    except Exception:
        print((folder / "log").read_text())
        raise
    finally:
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def postgresql():
    """Gives a connection to a new cluster, whose socket is in a folder that only we can enter."""
    with unprivileged_folder() as (folder, user):
        initdb = [find_program("initdb"), "--auth=trust", "--username=postgres", "--no-sync"]
        subprocess.check_output([*initdb, "--no-locale", "-EUTF8", "data"], cwd=folder, **user)
        command = [find_program("postgres"), "-D", "data", "-k", folder, "-h", "", "-p", "5432"]
        address = f"host={folder} port=5432 user=postgres dbname=postgres"

        def is_ready():
            return psycopg.pq.PGconn.ping(address.encode()) == psycopg.pq.Ping.OK

        with (
            running(command, folder, is_ready, **user),
            psycopg.connect(address, autocommit=True) as connection,
        ):
            yield connection


@contextmanager
def nginx(upstream):
    """Gives the URL of a proxy for `upstream`. Under `impatient/`, its read timeout is short."""
    port = free_port()
    with unprivileged_folder() as (folder, user):
        conf = NGINX_CONF.format(port=port, upstream=upstream, timeout=PROXY_READ_TIMEOUT)
        (folder / "nginx.conf").write_text(conf)
        command = [find_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        with running(command, folder, lambda: is_listening(port), **user):
            yield f"http://127.0.0.1:{port}/"


class AppServer(NamedTuple):
    name: str
    url: str
    log: Path
    control: ServerProxy
    """Calls the functions that `apps.py` offers, inside the server's worker."""


@contextmanager
def app_server(app, server, database, *arguments, **settings):
    """Runs one of the apps of `apps.py`, which reads `settings` from its environment."""
    name, port, control_port = f"{app}-{server}", free_port(), free_port()
    command = SERVERS[server].format(port=port, module="tests.deployed.apps").split()
    settings |= {"app": app, "control_port": control_port}
    environment = {
        **{key: value for key, value in os.environ.items() if not key.startswith("PG")},
        **{f"DEPLOYED_{key.upper()}": str(value) for key, value in settings.items()},
        "PYTHONPATH": str(ROOT),
        "PGHOST": database.info.host,
        "PGUSER": "postgres",
        "PGAPPNAME": name,
    }

    def is_ready():
        return is_listening(control_port) and is_listening(port)

    with TemporaryDirectory(prefix="agui-deployed-") as path:
        folder = Path(path)
        certificate = AUTHORITY.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        with running(
            [sys.executable, "-m", *command, *arguments], folder, is_ready, env=environment
        ):
            url = f"{'https' if server == 'hypercorn' else 'http'}://127.0.0.1:{port}/"
            control = ServerProxy(f"http://127.0.0.1:{control_port}/", allow_none=True)
            yield AppServer(name, url, folder / "log", control)
