"""Run a command on a kernel that seems to lack some features: without.py FEATURE,... COMMAND..."""

import os
import sys

from ckptbench.worker.sandbox import seccomp

CALLS = {"namespaces": "unshare", "seccomp": "seccomp", "landlock": "landlock_create_ruleset"}

if features := sys.argv[1]:
    seccomp.install([], [CALLS[feature] for feature in features.split(",")])
os.execvp(sys.argv[2], sys.argv[2:])
