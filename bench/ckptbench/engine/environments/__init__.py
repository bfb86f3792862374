"""The interpreters to measure: the user's own, and one for each release.

## Naming a release

- `1.2.17` is that release as it shipped, with nothing uploaded after its day. Releases from 1.0 on
  work, and a withdrawn one, such as 1.2.3, needs a pin.
- `latest` is the newest on the index, and `current` is ckptbench's environment, or `--python`'s.
- `langgraph-checkpoint-postgres==3.1.2` is that pin, with the newest of everything else that fits.
- `1.2.14+langgraph-checkpoint-sqlite==3.1.2` is the release as it shipped, but for the pin.
- `../langgraph` is a checkout of LangGraph or of one of its packages.
- `requirements.txt` is what that file lists, with savers that fit if it lists none.

## Your app's packages

Each release gets the packages of `--python`, or of `--with`, which takes names, a requirements
file, a pyproject.toml or a folder. Otherwise it gets the `dependencies` of the langgraph.json, or
only langchain. The release decides the versions of LangGraph's own packages and the savers. Yours
keep theirs unless one must move to fit, and a note lists each move. A saver that `--python` lacks
is supplied from ckptbench's cache.

uv builds the environments in your cache folder, or under `CKPTBENCH_CACHE`. It takes only your uv
settings that say where packages come from, and ignores overrides, constraints and pip's settings.

## A commit as a side

`git:` takes a branch, a tag, a hash or the like of `HEAD~1`. The other side is a commit, `current`,
or a release, which runs the working tree's app. Each side has its own code, data and checked-out
submodules, and the working tree's `.env` and ignored files. Only `current` has other untracked
files.

A side's packages are those of `--with`, of its langgraph.json, or of the nearest pyproject.toml or
requirements.txt. A version that those and uv.lock leave open is the one in `--python`, or in
ckptbench's environment. Where the sides share their packages, no index is needed, and only
`upgrade` and `rollback` are checked.

An app that the commit lacks, or that still imports a file of the working tree, is refused. A
relative path that leads out of the repository is not found, and `--scheduler` does not apply.
"""
