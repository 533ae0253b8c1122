import json
import subprocess
from pathlib import Path


def ask_node(script, questions):
    """Runs a script beside this file, which answers each item of a JSON array."""
    result = subprocess.run(
        ["node", Path(__file__).with_name(script)],
        input=json.dumps(questions).encode(),
        stdout=subprocess.PIPE,
        check=True,
        timeout=300,
    )
    answers = json.loads(result.stdout)
    assert len(answers) == len(questions)
    return answers
