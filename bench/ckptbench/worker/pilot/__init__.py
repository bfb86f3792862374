"""Before an app is measured, search for the answers that take it down each of its branches."""

from ckptbench.worker.pilot.search import Search as Search
