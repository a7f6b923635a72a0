import os
import select
import signal
import subprocess
import sys

import pytest

ENGINEER = """
import os, sys
from engineer.editors import aider_client, choose
choose.preload()
choose.warm("diff")
print(aider_client._started[0].pid, flush=True)
for line in sys.stdin:
    if not (attempt := os.fork()):
        print(aider_client.replace("f", "a\\n", "<<<<<<< SEARCH\\na\\n=======\\nb\\n>>>>>>> REPLACE\\n").strip(),
              aider_client._started[-1].pid, flush=True)
        os._exit(0)
    os.waitpid(attempt, 0)
"""


@pytest.fixture
def engineer(aider, tmp_path):
    env = os.environ | {"QUARTET_HOME": str(tmp_path / ("deep" * 30)), "PLANTED_API_KEY": "planted"}
    with subprocess.Popen(
        [sys.executable, "-c", ENGINEER], env=env, stdin=-1, stdout=-1, text=True, bufsize=1
    ) as process:
        yield process
        process.kill()


def attempt(engineer):
    engineer.stdin.write("\n")
    text, helper = engineer.stdout.readline().split()
    assert text == "b"
    return int(helper)


def test_attempts_share_one_keyless_helper_that_is_replaced_if_killed_and_ends_with_the_engineer(engineer):
    first = int(engineer.stdout.readline())
    assert attempt(engineer) == attempt(engineer) == first
    with open(f"/proc/{first}/environ") as variables:
        assert "planted" not in variables.read()
    os.kill(first, signal.SIGKILL)
    second = attempt(engineer)
    assert second != first
    handle = os.pidfd_open(second)
    engineer.kill()
    assert select.select([handle], [], [], 10)[0]
    os.close(handle)
