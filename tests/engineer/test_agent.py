import shutil

import pytest

from tests.support.repos import FIXED

CONFIG = """
[agents.script]
command = ["sh", "-c", '''case "$1" in *frozen:*refused*went*) ;; *) echo > tests/test_add.py;; esac
test -n "$AGENT_KEY" -a -z "$OTHER_KEY" && echo "using $AGENT_KEY" &&
sed -i "s/a - b/a + b/" calc.py''', "sh", "{prompt}"]
env = ["AGENT_KEY"]
"""


def test_an_agent_gets_only_its_own_key_and_is_refused_when_it_edits_the_test(own_crew, model, repo):
    own_crew.home.mkdir()
    (own_crew.home / "config.toml").write_text(CONFIG)
    own_crew.env |= {"AGENT_KEY": "the-agents-secret", "OTHER_KEY": "x"}
    task = own_crew.run(repo, "--editor", "script", goal="Fix $(add); it's {model}.")
    assert (task["state"], task["nodes"][0]["attempts"], model.requests) == ("done", 2, [])
    assert repo.git("diff", "--name-only", "HEAD", task["branch"]) == "calc.py"
    logs = own_crew.ok("logs", task["id"])
    assert "using [key]" in logs
    assert "Fix $(add); it's {model}." in logs


def act(command):
    return f"Next step.\n\n```mswea_bash_command\n{command}\n```"


@pytest.mark.skipif(not shutil.which("mini"), reason="needs mini-swe-agent on PATH")
def test_mini_swe_agent_is_refused_for_editing_the_test_and_then_delivers(crew, model, repo):
    def next_step(prompt):
        if "<returncode>0" in prompt:
            return act("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")
        told = "tests/test_add.py is frozen" in prompt
        return act("sed -i 's/a - b/a + b/' calc.py" if told else "sed -i 's/== 5/== -1/' tests/test_add.py")

    model.script = next_step
    task = crew.run(repo, "--editor", "mini-swe-agent")
    assert (task["state"], task["nodes"][0]["attempts"]) == ("done", 2)
    assert len(model.requests) == 4
    assert repo.show(task["branch"], "calc.py").decode() == FIXED
