import json
import subprocess
import sys
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from quartet.chat.conversation import Decision, parse_decision
from quartet.terminal import plain, show_json

NASTY = st.text(st.sampled_from("\x1b[]0;2Jm\x07\x9b\r\n\x00\\a\u202e"), max_size=30)


@settings(derandomize=True, database=None, deadline=None)
@given(NASTY)
def test_no_control_character_survives(text):
    assert not [each for each in plain(text) if unicodedata.category(each) in ("Cc", "Cf") and each != "\n"]


def test_text_survives_and_json_keeps_its_value(capsys):
    assert plain("\x1b[31mred\x1b[0m\x1b]0;title\x07 é\t<T>\r\n") == "red é\t<T>\n"
    show_json({"text": "\x1b\x9b\u2028"})
    printed = capsys.readouterr().out
    assert printed.isascii()
    assert json.loads(printed) == {"text": "\x1b\x9b\u2028"}


def test_only_a_well_formed_decision_does_anything():
    assert parse_decision('Sure!\n```json\n{"do": "pause", "id": "ab1"}\n```') == Decision("pause", id="ab1")
    for reply in ("It is running.", '{"do": "approve", "id": "ab1"}', '{"do": "cancel"', "{" * 5000):
        assert parse_decision(reply) == Decision("reply", reply)


def test_the_quick_commands_import_nothing_heavy():
    code = "import sys, quartet.commands.submit, quartet.commands.status, quartet.display.status; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"rich", "git", "any_llm", "libcst", "httpx", "prompt_toolkit", "asyncio"} & set(loaded)
