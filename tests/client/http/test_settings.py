"""What a transport refuses, and what it imports."""

import pytest

from agui_codec import ConfigError
from agui_codec.client import AsyncHttpTransport, AsyncTransport, HttpTransport, Transport
from tests.client.http.peer import SECRET, WHOLE_RUN
from tests.support import run_python


@pytest.mark.parametrize("transport", [HttpTransport, AsyncHttpTransport])
@pytest.mark.parametrize(
    "settings",
    [
        *({"url": url} for url in ("", "agent.test", f"ftp://u:{SECRET}@agent.test", "http://")),
        *(
            {"url": f"http://agent.test{rest}"}
            for rest in (f":{SECRET}", ":99999", "/a b", "/\r\n")
        ),
        *({"url": url} for url in ("http://[::1", "http://999.1.1.1")),
        *(
            {"headers": {name: "x"}}
            for name in ("", f"Bearer {SECRET}", "a\r\nb", "Content-Length")
        ),
        *(
            {"headers": {"a": value}}
            for value in (f"{SECRET}\r\nb: c", f"{SECRET}\n", "é", " x", 7)
        ),
        *({"timeout": value} for value in (0, -1, 1e12, "5", float("nan"))),
        *(
            {"connect_timeout": 0},
            {"idle_timeout": -1},
            {"client": "httpx"},
            {"max_frame_size": 0},
        ),
    ],
    ids=ascii,
)
def test_bad_settings_are_refused_at_construction(transport, settings):
    with pytest.raises(ConfigError) as raised:
        transport(**{"url": "http://agent.test", **settings})
    assert SECRET not in repr(raised.value)


def test_transports_satisfy_their_protocols():
    assert isinstance(HttpTransport("http://agent.test"), Transport)
    assert isinstance(AsyncHttpTransport("http://agent.test"), AsyncTransport)


def test_core_imports_no_http_client_and_no_event_loop():
    result = run_python("""
import sys, agui_codec, agui_codec.sdk, agui_codec.cli
from agui_codec.client import ReplayTransport, Session
print(Session(ReplayTransport([{"type": "RUN_ERROR", "message": ""}])).send("hi").wait().status)
libraries = {"httpx", "httpx2", "requests", "aiohttp", "asyncio", "anyio", "trio", "starlette"}
libraries |= {"urllib3", "ssl"}
print(libraries & set(sys.modules))""")
    assert result.stdout == "failed\nset()\n"


@pytest.mark.parametrize(
    ("missing", "use", "extra"),
    [
        ("urllib3", "client.HttpTransport('http://127.0.0.1')", "http"),
        ("aiohttp", "client.AsyncHttpTransport('http://127.0.0.1')", "http"),
        (
            "httpx2",
            "import trio; transport = client.AsyncHttpTransport('http://127.0.0.1')\n"
            "trio.run(client.AsyncSession(transport).send().wait)",
            "trio",
        ),
        ("starlette", "import agui_codec.starlette", "server"),
    ],
)
def test_missing_extra_says_how_to_install_it(missing, use, extra):
    result = run_python(
        f"import sys; sys.modules[{missing!r}] = None\nfrom agui_codec import client\n{use}"
    )
    assert f"pip install 'agui-codec[{extra}]'" in result.stderr


def test_requests_needs_no_other_library(peer):
    result = run_python(f"""
import sys, requests
sys.modules.update(dict.fromkeys(["httpx", "httpx2", "anyio", "aiohttp"]))
from agui_codec.client import HttpTransport, Session
transport = HttpTransport({peer(WHOLE_RUN).url!r}, client=requests.Session())
print(Session(transport, "t").send("hi").wait().status)""")
    assert result.stdout == "success\n"


def test_the_default_clients_need_only_their_extra(peer):
    result = run_python(f"""
import asyncio, sys
sys.modules.update(dict.fromkeys(["httpx", "httpx2", "anyio", "requests"]))
from agui_codec.client import AsyncHttpTransport, AsyncSession, HttpTransport, Session
url = {peer(WHOLE_RUN, WHOLE_RUN).url!r}
print(Session(HttpTransport(url), "t").send("hi").wait().status)
transport = AsyncHttpTransport(url, idle_timeout=60)
print(asyncio.run(AsyncSession(transport, "t").send("hi").wait()).status)""")
    assert result.stdout == "success\nsuccess\n"
