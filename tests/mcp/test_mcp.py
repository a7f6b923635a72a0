"""`quartet mcp`, driven by the official client."""

import json
import subprocess
import sys
from contextlib import asynccontextmanager

import anyio
from mcp import Client, StdioServerParameters

from common.messages.architect import ApprovalRequested
from tests.support.crew import BIN, until
from tests.support.model_server import Say
from tests.support.repos import ACCEPT, BROKEN, FIX, FIXED, whole
from tests.web.records import record, submitted


class Editor:
    def __init__(self, client):
        self.client = client

    async def text(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return result.content[0].text

    async def call(self, tool, **arguments):
        return json.loads(await self.text(tool, **arguments))

    async def refusal(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content[0].text
        return result.content[0].text


@asynccontextmanager
async def editor_in(repo, crew):
    env = crew.env | {"QUARTET_MODEL": "openai/scripted", "QUARTET_API_BASE": crew.model.url}
    async with Client(
        StdioServerParameters(command=str(BIN / "quartet"), args=["mcp"], env=env, cwd=repo.path)
    ) as client:
        yield Editor(client)


def test_an_editor_submits_with_the_tiers_down_and_waits_for_done(own_crew, repo):
    async def incident():
        async with editor_in(repo, own_crew) as editor:
            task = await editor.call("submit", goal="Make add() add.", accept=ACCEPT, branch="fix", edit_format="auto")
            ended = await editor.call("wait", id=task["id"])
            assert (ended["state"], ended["branch"]) == ("done", "fix")
            assert ended == await editor.call("status", id=task["id"]) == own_crew.status(task["id"])
            assert "+    return a + b" in (await editor.call("diff", id=task["id"]))["diff"]
            assert any("prompt" in json.loads(line) for line in (await editor.text("logs", id=task["id"])).splitlines())
            assert (await editor.call("apply", id=task["id"]))["files"] == ["calc.py"]
            until(lambda: not own_crew.processes()[1:])  # only the server is left

    anyio.run(incident)
    assert repo.show("fix", "calc.py").decode() == FIXED


def test_long_waits_block_no_other_call_and_return_for_a_question(crew, model, repo):
    def script(prompt):
        return FIX if "The sum." in prompt else "BLOCKED: which one?" if "--ask me" in prompt else Say(hang=True)

    async def incident():
        async with editor_in(repo, crew) as editor:
            task = (await editor.call("submit", goal="Make add() add.", accept=ACCEPT))["id"]
            seen = []

            async def wait():
                seen.append(await editor.call("wait", id=task))

            async with anyio.create_task_group() as waits:
                for _ in range(45):  # more than anyio has threads
                    waits.start_soon(wait)
                assert (await editor.call("wait", id=task, timeout="0.2s"))["exit_code"] is None and not seen
                assert (await editor.call("steer", id=task, text="--ask me"))["steers"] == ["--ask me"]
            assert {each["state"] for each in seen} == {"blocked"} and "which one?" in seen[0]["reason"]
            await editor.call("answer", id=task, text="The sum.")
            assert (await editor.call("wait", id=task))["state"] == "done"

    model.script = script
    anyio.run(incident)


def test_an_editor_approves_a_plan(crew, model, repo):
    model.script = [
        json.dumps({"nodes": [{"id": "triple", "spec": "Add triple(x).", "files": ["calc.py"]}]}),
        whole({"tests/test_triple.py": "import calc\n\n\ndef test_triple():\n    assert calc.triple(2) == 6\n"}),
        whole({"calc.py": BROKEN + "\n\ndef triple(x):\n    return 3 * x\n"}),
    ]

    async def incident():
        async with editor_in(repo, crew) as editor:
            task = await editor.call("run", goal="Multiply by three.")
            assert task["state"] == "awaiting_approval" and "calc.triple(2)" in task["approval"]["text"]
            assert (await editor.call("approve", id=task["id"]))["approval"] is None
            assert (await editor.call("wait", id=task["id"]))["state"] == "done"

    anyio.run(incident)


def test_an_editor_cannot_grant_an_install_a_push_a_waiver_or_a_weaker_sandbox(own_crew, model, repo):
    waiting = {what: submitted(own_crew, repo) for what in ("install", "proposal")}
    record(own_crew, *(ApprovalRequested(task=task, what=what) for what, task in waiting.items()))
    grants = {"allow": ["always-equal"], "setup": "true", "sandbox": "none", "network": "host", "env": "HOME"}
    grants |= {"editor": "codex"}

    async def incident():
        async with editor_in(repo, own_crew) as editor:
            tools = {tool.name: tool for tool in (await editor.client.list_tools()).tools}
            assert "accept" in (offered := tools["submit"].input_schema["properties"]) and not offered.keys() & grants
            assert "there is no tool" in await editor.refusal("pr", id=waiting["install"])
            for what, task in waiting.items():
                assert f"only a person can approve the {what}" in await editor.refusal("approve", id=task)
            for tool in ("submit", "run"):
                for name, value in grants.items():
                    assert "refused over MCP" in await editor.refusal(tool, goal="x", yes=True, **{name: value})
            # Not a URL that can be dialled, should the guard ever fail.
            assert "another server" in await editor.refusal("submit", goal="x", api_base="elsewhere")
            repo.write({"quartet.toml": 'setup = "true"\n'})
            assert "is not committed" in await editor.refusal("submit", goal="x")

            assert "unknown id" in await editor.refusal("status", id="--all")
            assert "hint: it takes id, text" in await editor.refusal("steer", id="abc")
            assert "the text is empty" in await editor.refusal("steer", id=waiting["install"], text="")

    anyio.run(incident)
    assert len(own_crew.events()) == 4 and not model.requests


def test_no_command_imports_these_clients_before_it_needs_them():
    code = "import sys, quartet.cli as cli; [cli.parser_for(name) for name in ('run', 'status', 'web', 'mcp', 'pr')]"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True).split()
    assert not {"mcp", "starlette", "uvicorn", "gidgethub", "quartet.github", "quartet.web"} & set(loaded)


def test_an_older_client_reads_only_json_and_its_leaving_ends_a_wait(own_crew, repo):
    task = submitted(own_crew, repo)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "editor", "version": "1"}}
    with own_crew.popen("mcp", stdin=subprocess.PIPE) as server:

        def send(method, **fields):
            print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=server.stdin, flush=True)

        send("initialize", id=1, params=hello)
        assert json.loads(server.stdout.readline())["result"]["protocolVersion"] == "2025-06-18"
        send("notifications/initialized")
        send("tools/call", id=2, params={"name": "wait", "arguments": {"id": task}})
        send("tools/call", id=3, params={"name": "status", "arguments": {"id": task}})
        assert json.loads(json.loads(server.stdout.readline())["result"]["content"][0]["text"])["id"] == task
        rest, _ = server.communicate()
    assert server.returncode == 0 and all(json.loads(line)["id"] == 2 for line in rest.splitlines())
    assert "tiers are down" not in rest
