import resource
import ssl
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.deployed import programs
from tests.deployed.agents import FAILURE
from tests.deployed.programs import AUTHORITY, PACKAGES, find_program, wait_until


@pytest.fixture(scope="session", autouse=True)
def machine():
    if missing := [name for name in PACKAGES if not find_program(name)]:
        packages = " ".join(sorted({PACKAGES[name] for name in missing}))
        advice = f"Put them on PATH, or on Debian run: apt-get install {packages}"
        pytest.exit(f"these programs are missing: {', '.join(missing)}. {advice}", returncode=1)
    # A thousand streams need more than the usual 1,024 files. The servers inherit this.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture(scope="session")
def database():
    with programs.postgresql() as connection:
        connection.execute("CREATE TABLE loaves (thread_id text)")
        yield connection


@pytest.fixture(scope="session")
def tls():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    AUTHORITY.configure_trust(context)
    return context


@pytest.fixture(scope="session")
def leaving_nothing(database):
    """Gives a context manager, after which a server must hold no more than it did before."""

    def holdings(server):
        held = Counter(server.control.holdings())
        query = (
            "SELECT application_name, state FROM pg_stat_activity WHERE application_name = ANY(%s)"
        )
        for name, state in database.execute(query, [[server.name, f"{server.name} unpooled"]]):
            held["socket"] -= 1
            # A pool may keep an idle connection.
            if (name, state) != (server.name, "idle"):
                held[f"database connection of {name}, {state}"] += 1
        return held

    @contextmanager
    def check(server):
        # No earlier run excuses a database connection, not even the server's first.
        held, log_start = holdings(server), server.log.stat().st_size
        before = Counter({name: held[name] for name in held if not name.startswith("database")})
        try:
            yield
            left = wait_until(lambda: holdings(server) - before, lambda left: not left)
        finally:
            log = server.log.read_bytes()[log_start:].decode()
            print(log, end="")
        assert not left, f"{server.name} still holds {dict(left)}"
        assert not log or FAILURE in log, f"{server.name} has complained"

    return check
