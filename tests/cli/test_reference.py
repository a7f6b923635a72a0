import pytest

from docs.reference.generate import FOLDER, pages


@pytest.mark.parametrize("name", ["commands.md", "config.md", "messages.md"])
def test_the_generated_page_is_current(name):
    assert (FOLDER / name).read_text("utf-8") == pages()[name], "run `python -m docs.reference.generate`"
