"""Before an app is measured, search for the answers that take it down each of its branches."""

from ckptbench.worker.pilot.search import find_choices as find_choices
