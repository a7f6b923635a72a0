"""The editors. They differ in what they ask for; each reads a reply in any plain form."""

import importlib

from common.errors import SetupError
from common.model.types import Prompt
from engineer.editors import aider_client
from engineer.editors.general import aider_prompt, own_prompt
from engineer.editors.interface import Answer, Brief, Editor
from engineer.editors.scene import Scene
from engineer.editors.small import function_prompt

AIDER_FORMATS = ("whole", "diff", "udiff")
EDIT_FORMATS = ("auto", "symbol", *AIDER_FORMATS)


def editor_for(edit_format: str, brief: Brief) -> Editor:
    """An editor for this brief and any later one. Give `read` the very brief that `prompt` was given."""
    if edit_format not in EDIT_FORMATS:
        raise SetupError(f"unknown edit format {edit_format!r}", f"Use one of: {', '.join(EDIT_FORMATS)}.")
    return _Editor(edit_format)


def preload() -> None:
    """Import what attempts need, once, in the process that forks them. aider's helper ends with this process."""
    importlib.import_module("engineer.editors.reading")
    aider_client.own()


def warm(edit_format: str) -> None:
    """Start aider's helper, if the format needs it and it is installed. It does not wait."""
    if edit_format in AIDER_FORMATS:
        aider_client.warm()


class _Editor:
    def __init__(self, edit_format: str) -> None:
        self._format = edit_format
        self._scene: Scene | None = None

    def prompt(self, brief: Brief) -> Prompt:
        scene = self._scene = Scene(brief)
        scene.prompt = self._by_aider(scene) or _by_function(scene) or own_prompt(scene)
        return scene.prompt

    def read(self, brief: Brief, reply: str) -> Answer:
        # It brings libcst, which a prompt does not need.
        from engineer.editors.reading import read

        if self._scene is None or self._scene.brief != brief:
            self.prompt(brief)
        assert self._scene
        return read(self._scene, reply)

    def _by_aider(self, scene: Scene) -> Prompt | None:
        if self._format in AIDER_FORMATS:
            return aider_prompt(scene, self._format)
        if self._format == "auto" and not scene.is_python:
            return aider_prompt(scene, "whole" if scene.brief.small_model else "diff")
        return None


def _by_function(scene: Scene) -> Prompt | None:
    return function_prompt(scene) if scene.brief.small_model else None
