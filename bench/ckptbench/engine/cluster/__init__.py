"""Hand cases and checks to the machines of a Dask cluster.

## Clusters

Up to 50 MB and 20,000 files of the app's folder are sent, and removed after each batch. These stay:

- The `env` of langgraph.json, `.env*` and `*.env`.
- Key files such as `*.pem`, `id_rsa` and `*credential*`, and any file that holds a private key, a
  well-known form of API key, or a secret of your variables.
- Hidden files, those in `.gitignore`, virtual environments and results folders.

A secret in `--set` or in the app's own file is refused, and so is a worker with other code than
yours. Machines install only from their own package index, so a checkout cannot be a release, and
other packages from a folder or a URL are left out.

A machine works on one batch at a time, and containers that share a host but not `/tmp` count as
separate machines. A lost worker's batch runs again. With no worker for 30 s, the command stops.
"""
