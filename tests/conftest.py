import gc
import os
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

from agui_codec import ENGINE

pytest.register_assert_rewrite("tests.support.conformance", "tests.support.runs")

# The tests of a wheel and of other platforms run without the official SDK.
_NEED_THE_SDK = ["pipeline/test_model_reader.py", "wire/test_model*.py"]
collect_ignore_glob = [] if find_spec("ag_ui") else _NEED_THE_SDK

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("AGUI_TEST_EXAMPLES", "200")),
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    # Hypothesis asks the collector who holds its own generator, and frozen objects do not answer.
    config.addinivalue_line("filterwarnings", "ignore:It looks like `register_random` was passed")
    # A checkout without built extensions would otherwise test the Python engine twice.
    meant = "native" if os.environ.get("AGUI_CODEC_PURE", "") in ("", "0") else "python"
    if meant != ENGINE:
        raise pytest.UsageError("the native engine is not built; run `make build`")


def pytest_collection_finish():
    # Many tests run the collector, which would walk all that the test modules have imported.
    gc.collect()
    gc.freeze()


def pytest_addoption(parser):
    parser.addoption("--pressure", action="store_true", help="see tests/support/pressure.py")


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    if not pyfuncitem.config.getoption("--pressure"):
        return (yield)
    from tests.support.pressure import collector_pressure

    with collector_pressure(period=1 + len(pyfuncitem.nodeid) % 40, limit=200):
        return (yield)


@pytest.fixture(scope="session")
def server():
    # Only the HTTP tests need these packages.
    pytest.importorskip("uvicorn")
    from tests.support.server import serving

    with serving() as running:
        yield running


def pytest_report_header():
    return f"engine: {ENGINE}"
