"""Environments that the tests build share bytecode, as compiling takes far longer than installing.

uv links each file from its cache, so one version of a package is the same files everywhere.
"""

import collections
import contextlib
import itertools
import os
import subprocess
import sys
import sysconfig
from importlib.util import cache_from_source
from pathlib import Path

from uv import find_uv_bin

from ckptbench.engine.environments import index

_OUR_SITE = Path(sysconfig.get_path("purelib"))
_sources_by_inode = collections.defaultdict(list)
_real_uv = index.uv


def link_bytecode(site):
    """What no other environment has yet is left to the fork server that imports it."""
    for source in site.rglob("*.py"):
        twins, ours = _sources_by_inode[source.stat().st_ino], _OUR_SITE / source.relative_to(site)
        target = Path(cache_from_source(source))
        target.parent.mkdir(exist_ok=True)
        for twin in (ours, *twins):
            with contextlib.suppress(OSError):
                if source.samefile(twin):
                    os.link(cache_from_source(twin), target)
                    break
        twins.append(source)


def uv_without_compiling(*words, **options):
    """In place of `index.uv`."""
    said = _real_uv(*(word for word in words if word != "--compile-bytecode"), **options)
    if "--compile-bytecode" in words:
        following = dict(itertools.pairwise(words))
        link_bytecode(following.get("--target") or site_of(following["--python"].parents[1]))
    return said


def site_of(environment):
    (site,) = environment.glob("lib/*/site-packages")
    return site


def uv(*words):
    command = [find_uv_bin(), "-q", "--no-config", *map(str, words)]
    return subprocess.check_output(command, text=True)


def users_environment(folder, *packages):
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, *packages)
    link_bytecode(site_of(folder))
    return folder
