"""An MCP server over stdio, whose pages differ in length."""

from pydoc_data.topics import topics
from random import Random

from mcp.server.fastmcp import FastMCP

server = FastMCP("manuals", log_level="ERROR")


@server.tool()
def read_manual(topic: str) -> str:
    """Read a page of the manual."""
    random = Random(topic)
    return random.choice(sorted(topics.values()))[: round(random.lognormvariate(0, 0.7) * 2500)]


@server.tool()
def list_pages(prefix: str) -> list[str]:
    """List some pages."""
    random = Random(prefix)
    return random.sample(sorted(topics), random.randint(2, 12))


server.run()
