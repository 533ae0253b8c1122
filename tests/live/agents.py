"""The frameworks that the live tests talk to, and how each is installed and started."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.live import model
from tests.support import ROOT

SERVERS = Path(__file__).parent / "servers"
INSTALLS = Path(os.environ.get("AGUI_LIVE_DIR", ROOT / "build" / "live")).resolve()
MODEL_URL = f"http://127.0.0.1:{model.PORT}/v1"
STARTUP_SECONDS = 180
# No framework reports usage or looks for updates, and none can reach a real model.
OFFLINE = {
    "AGENT_FRAMEWORK_FEATURE_MASK_DISABLED": "true",
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "COPILOTKIT_TELEMETRY_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_TELEMETRY": "False",
    "OPENAI_API_BASE": MODEL_URL,
    "OPENAI_API_KEY": "unused",
    "OPENAI_BASE_URL": MODEL_URL,
    "OTEL_SDK_DISABLED": "true",
    "SCARF_ANALYTICS": "false",
}


class LiveAgent(NamedTuple):
    name: str
    port: int
    path: str
    # What to install from PyPI. A JavaScript server has its packages in `package.json`.
    packages: str = ""
    has_approvals: bool = True

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}{self.path}"


AGENTS = [
    LiveAgent(
        "agent_framework",
        18501,
        "/",
        "agent-framework-ag-ui==1.8.1 agent-framework-core==1.26.0 agent-framework-openai==1.18.2",
    ),
    LiveAgent("adk", 18502, "/", "ag-ui-adk==0.11.0 google-adk==2.17.1 litellm==1.115.1"),
    LiveAgent("strands", 18503, "/", "ag-ui-strands==1.0.2 strands-agents[openai]==1.70.0"),
    LiveAgent(
        "llamaindex",
        18505,
        "/run",
        "llama-index-protocols-ag-ui==0.6.0 llama-index-core==0.14.26 "
        "llama-index-llms-openai==0.9.1",
        False,
    ),
    LiveAgent("ag2", 18506, "/", "ag2[ag-ui,openai]==1.2.1"),
    LiveAgent("crewai", 18507, "/", "ag-ui-crewai==1.0.0 crewai==1.15.44 litellm==1.115.1"),
    LiveAgent("copilotkit", 18508, "/agent/travel/run"),
    LiveAgent("tanstack", 18509, "/"),
]


@contextmanager
def serving(agent):
    """Installs and starts the agent's server, whose output goes to a log beside its packages."""
    assert not is_listening(agent.port), f"the port {agent.port} is taken"
    INSTALLS.mkdir(parents=True, exist_ok=True)
    environment = os.environ | OFFLINE
    install = install_python_server if agent.packages else install_javascript_server
    command = ["nice", *install(agent, environment)]
    # CrewAI stores its paused flows there.
    environment["XDG_DATA_HOME"] = str(INSTALLS / "data")
    log_path = INSTALLS / f"{agent.name}.log"
    with (
        log_path.open("wb") as log,
        subprocess.Popen(command, cwd=INSTALLS, env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + STARTUP_SECONDS
            while not is_listening(agent.port):
                assert server.poll() is None, f"the server has exited: see {log_path}"
                assert time.monotonic() < deadline, f"the server is not up: see {log_path}"
                time.sleep(0.2)
            yield
        finally:
            server.kill()


def install_python_server(agent, environment):
    """Returns the server's command. The frameworks' pins conflict, so each has its own venv."""
    python = INSTALLS / agent.name / "bin" / "python"
    if not python.exists():
        create = ["uv", "venv", "--quiet", "--python", sys.executable, INSTALLS / agent.name]
        subprocess.check_call(create, env=environment)
    install = ["uv", "pip", "install", "--quiet", "--python", python, "fastapi", "uvicorn"]
    subprocess.check_call([*install, *agent.packages.split()], cwd=INSTALLS, env=environment)
    return [python, SERVERS / f"serve_{agent.name}.py"]


def install_javascript_server(agent, environment):
    """Returns the server's command. Node.js looks for packages beside the script, so it moves."""
    folder = INSTALLS / "node"
    folder.mkdir(exist_ok=True)
    shutil.copyfile(SERVERS / "package.json", folder / "package.json")
    install = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"]
    subprocess.check_call(install, cwd=folder, env=environment)
    script = f"serve_{agent.name}.mjs"
    return ["node", shutil.copyfile(SERVERS / script, folder / script)]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
