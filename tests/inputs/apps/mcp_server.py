"""An MCP server over stdio, whose one tool gives a page of 20,000 bytes."""

from mcp.server.fastmcp import FastMCP

server = FastMCP("manuals")


@server.tool(structured_output=False)
def read_manual(topic: str) -> str:
    """Read a page of the manual."""
    return "x" * 20_000


server.run()
