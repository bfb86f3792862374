"""How a result was made, in words."""

from ckptbench.backends import backend_named
from ckptbench.results.manifest import Manifest

_SHOWN_PACKAGES = ("langgraph", "langchain-core")


def provenance(manifest: Manifest) -> dict[str, str]:
    machine, said = manifest.machine, {"Command": manifest.command}
    for label, found in manifest.environments.items():
        packages = [
            f"{name} {version}"
            for name, version in found.packages.items()
            if name.startswith(_SHOWN_PACKAGES) or name == "langchain"
        ]
        text = ", ".join([f"Python {found.python}", *packages])
        if frequency := found.default_snapshot_frequency:
            text += f"; default snapshot frequency {frequency}"
        said[f"Environment: {label}"] = text
    for name, server in manifest.servers.items():
        backend = backend_named(name)
        where = ", a private server" if server.private else ", a given server"
        said[backend.title] = server.version + (where if backend.has_server else "")
    said["Machine"] = (
        f"{machine.cores} cores of {machine.processor}, {machine.system}; "
        f"ckptbench {manifest.ckptbench}, {manifest.started}"
    )
    return said
