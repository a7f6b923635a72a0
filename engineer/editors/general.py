"""The prompt that shows files and tests and allows any edit, in Quartet's own reply format or in one of aider's."""

import posixpath

from common.code.outline import outline
from common.context.clip import clip, fits
from common.context.packer import Item
from common.gate.paths import is_test_path
from common.model.tokens import prompt_tokens
from common.model.types import Prompt, Turn
from engineer.editors import aider_client
from engineer.editors.evidence import gather, language
from engineer.editors.scene import Scene
from engineer.editors.wording import fill, reply_tokens, room, temperature, wording

# A small model is lost in more than this, and a CPU takes half a minute to read it.
_SMALL_TOKENS = 1200
_MAP_SHARE, _MOST_MAP_TOKENS = 0.3, 6000
# aider's worked examples take some 700 tokens, and its rules up to 1,300.
_WINDOW_FOR_EXAMPLES = 12_000
_MOST_RULES_SHARE = 0.5


def own_prompt(scene: Scene) -> Prompt:
    if scene.brief.small_model:
        return _small_file_prompt(scene)
    rules = Turn("system", f"{wording('symbol')}\n\n{wording('protocol')}")
    return _render(scene, (rules,), by_aider=False)


def aider_prompt(scene: Scene, edit_format: str) -> Prompt | None:
    """None where the format does not fit the window: its rules are too long, or a whole file would be."""
    brief = scene.brief
    if edit_format == "whole" and not _can_be_copied(scene):
        return None
    rules, examples = aider_client.instructions(edit_format)
    turns = [Turn("system", rules if brief.small_model else f"{rules}\n\n{wording('protocol')}")]
    if brief.window_tokens >= _WINDOW_FOR_EXAMPLES and not brief.small_model:
        turns[0] = Turn("system", f"{turns[0].content}\n\n# Examples, from another repository\n\n{examples}")
    if prompt_tokens(Prompt(tuple(turns), 0)) > (brief.window_tokens - reply_tokens(brief)) * _MOST_RULES_SHARE:
        return None
    scene.whole_files = edit_format == "whole"
    return _render(scene, tuple(turns), by_aider=True)


def _can_be_copied(scene: Scene) -> bool:
    where = scene.location
    return bool(where.new_files) or all(fits(scene.text(path), reply_tokens(scene.brief)) for path in where.files[:1])


def _small_file_prompt(scene: Scene) -> Prompt:
    where = scene.location
    paths = [path for path in (*where.new_files, *where.files) if scene.brief.editable(path)]
    if not paths or not _can_be_copied(scene):
        return _render(scene, (Turn("system", wording("small_replace")),), by_aider=False)
    prefill = f"{paths[0]}\n```{language(paths[0])}\n"
    return _render(scene, (Turn("system", wording("small_whole")),), by_aider=False, prefill=prefill)


def _render(scene: Scene, turns: tuple[Turn, ...], by_aider: bool, prefill: str = "") -> Prompt:
    brief, where = scene.brief, scene.location
    stop = ("\n```\n",) if prefill else ()
    frame = Prompt(turns, reply_tokens(brief), temperature(brief), stop, prefill)
    ask = clip(_ask(scene), brief.window_tokens // 16)
    tokens = max(room(brief, frame, ask), 0)
    if brief.small_model:
        tokens = min(tokens, _SMALL_TOKENS)
    overview = []
    if not (where.sure and where.files) or brief.drafting_tests:
        share = min(int(tokens * _MAP_SHARE), _MOST_MAP_TOKENS)
        text = aider_client.repo_map(brief, share) if by_aider and not where.sure else ""
        overview = [Item("the repository", text or _outline(scene, share), "verified", 0.8, stable=True)]
        tokens -= share if not fits(overview[0].text, share // 4) else share // 4
    items = [*overview, *gather(scene, tokens)]
    return fill(brief, frame, items, ask, _SMALL_TOKENS if brief.small_model else None)


def _outline(scene: Scene, tokens: int) -> str:
    """The suspects first, then the packages' code, before scripts, settings and tests."""
    index = scene.index
    packaged = [path for path in index.python_paths if f"{posixpath.dirname(path)}/__init__.py" in index.paths]
    code = sorted((path for path in packaged if not is_test_path(path)), key=lambda path: path.count("/"))
    return outline(index, tokens, first=[*scene.location.files, *code])


def _ask(scene: Scene) -> str:
    brief, where = scene.brief, scene.location
    lines = [wording("small_drafting" if brief.small_model else "drafting")] if brief.drafting_tests else []
    lines += [f"{path} does not exist yet." for path in where.new_files]
    if brief.files:
        lines.append(f"Edit only: {', '.join(brief.files)}")
    return "\n".join(lines)
