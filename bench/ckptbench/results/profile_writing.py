"""Write profile.toml, with comments that tell a user how to edit it."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from ckptbench.model.profile import Distribution, Profile, ToolProfile
from ckptbench.model.store_figures import CHECKPOINTS, Stage, StoreFigures
from ckptbench.results.profile_file import AGENT_SETTINGS, SETTINGS, TOOL_SIZES
from ckptbench.support.units import format_bytes, format_number

_COMMENT_WIDTH = 98
_INTRODUCTION = """\
# The sizes and the mix of calls for `--profile`. Whatever is left out is assumed.
# Each setting takes one value (2000 or "2kB"), a list of values that are equally likely,
# or a list of [value, weight] pairs. Weights count against each other, and need not add up to 1.
"""
_ABOUT_TOOLS = """\
# Each tool may have a table. Its weight is its share of the calls; with 0 it is never called.
"""
_TOOL_EXAMPLE = """\
# [tools.search]
# weight = 3
# argument_bytes = 80
# result_bytes = "20kB"
"""
_ABOUT_CHOICES = """\
# Choices steer branches. Each sets a field of structured output or an argument of a tool:
# `name` wherever it occurs, or `Schema.name` in one schema or tool alone.
# `NODE.reply` sets a model's text, `NODE.resume` a pause's answer, and `input.KEY` an input's key.
# "<made up>" stands for seeded text, or for the value that there would be without a choice.
"""
_CHOICE_EXAMPLE = """\
# [choices]
# need_clarification = false
# "Route.next" = [["research", 3], ["answer", 1]]
"""
_ABOUT_AGENTS = """\
# An agent may have settings and tools of its own. They replace those above, for that agent alone.
"""
_ABOUT_STORE = """\
# What each turn wrote in the store that this was learnt from. A run that is far from it is
# incomplete. If you change the profile or the app on purpose, set check to false.
"""


def write_profile(profile: Profile, file: Path, origin: str = "") -> None:
    """What the profile leaves out is shown as a comment. `origin` says where it came from."""
    blocks = [_comment(origin) + _INTRODUCTION]
    for key, setting in SETTINGS.items():
        distribution = getattr(profile, key)
        line = _line(key, distribution) if distribution else f"# {key} = {setting.example}\n"
        blocks.append(_comment(setting.meaning) + line)
    tools = "\n".join(map(_tool_text, profile.tools))
    blocks.append(_ABOUT_TOOLS + (tools or _TOOL_EXAMPLE))
    if profile.agents:
        blocks.append(_ABOUT_AGENTS + "\n".join(_agent_text(*each) for each in profile.agents))
    choices = "".join(
        f"{_key(choice.field)} = {_pairs_text(choice.values, choice.weights)}\n"
        for choice in profile.choices
    )
    blocks.append(_ABOUT_CHOICES + (f"[choices]\n{choices}" if choices else _CHOICE_EXAMPLE))
    if profile.store:
        blocks.append(_ABOUT_STORE + _store_text(profile.store))
    file.write_text("\n".join(blocks), encoding="utf-8")


def _comment(text: str) -> str:
    return "".join(f"# {line}\n" for line in textwrap.wrap(text, _COMMENT_WIDTH))


def _key(name: str) -> str:
    return tomlkit.key(name).as_string()


def _agent_text(name: str, own: Profile) -> str:
    heading = f"agents.{_key(name)}"
    lines = (_line(key, sizes) for key in AGENT_SETTINGS if (sizes := getattr(own, key)))
    tools = (_tool_text(tool, f"{heading}.") for tool in own.tools)
    return "\n".join([f"[{heading}]\n{''.join(lines)}", *tools])


def _store_text(store: StoreFigures) -> str:
    figures = dict(store.stages)
    lines = ["[store]", "check = true", f"at_least = {str(store.at_least).lower()}"]
    lines += [f"up_to_turn = {store.up_to_turn}"]
    lines += [_stages_text("checkpoints", figures.pop(CHECKPOINTS)), "", "[store.bytes]"]
    lines += [_stages_text(name, stages) for name, stages in figures.items()]
    return "".join(f"{line}\n" for line in lines)


def _stages_text(name: str, stages: Sequence[Stage]) -> str:
    rows = (
        ", ".join(f"{key} = {_weight_text(value)}" for key, value in stage._asdict().items())
        for stage in stages
    )
    return f"{_key(name)} = [\n" + "".join(f"  {{{row}}},\n" for row in rows) + "]"


def _tool_text(tool: ToolProfile, prefix: str = "") -> str:
    lines = [f"[{prefix}tools.{_key(tool.name)}]\n"]
    if tool.weight is not None:
        lines.append(f"weight = {_weight_text(tool.weight)}\n")
    lines += [_line(key, sizes) for key in TOOL_SIZES if (sizes := getattr(tool, key))]
    return "".join(lines)


def _line(key: str, distribution: Distribution) -> str:
    line = f"{key} = {_pairs_text(distribution.values, distribution.weights)}"
    if len(distribution.values) == 1:
        return f"{line}\n"
    mean = (format_bytes if key.endswith("_bytes") else format_number)(distribution.mean)
    return f"{line}  # The mean is {mean}.\n"


def _pairs_text(values: Sequence[Any], weights: Sequence[float]) -> str:
    texts: list[str] = [tomlkit.item(value).as_string() for value in values]
    if len(texts) == 1:
        return texts[0]
    pairs = [f"[{text}, {_weight_text(w)}]," for text, w in zip(texts, weights, strict=True)]
    lines = [""]
    for pair in pairs:
        if len(lines[-1]) + len(pair) > _COMMENT_WIDTH:
            lines.append("")
        lines[-1] += f" {pair}"
    return "[\n" + "".join(f" {line}\n" for line in lines if line) + "]"


def _weight_text(weight: float) -> str:
    return str(float(weight)).removesuffix(".0")
