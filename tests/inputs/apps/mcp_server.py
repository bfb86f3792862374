"""An MCP server over stdio, whose one tool gives a page of 20,000 bytes.

The adapters start it for each call, so it does without the SDK, which takes a second to import.
"""

import json
import sys

TOOL = {
    "name": "read_manual",
    "description": "Read a page of the manual.",
    "inputSchema": {
        "type": "object",
        "properties": {"topic": {"type": "string"}},
        "required": ["topic"],
    },
}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "manuals", "version": "1"},
    },
    "tools/list": {"tools": [TOOL]},
    "tools/call": {"content": [{"type": "text", "text": "x" * 20_000}]},
}

for request in map(json.loads, sys.stdin):
    if "id" in request:
        answer = {"jsonrpc": "2.0", "id": request["id"], "result": RESULTS[request["method"]]}
        print(json.dumps(answer), flush=True)
