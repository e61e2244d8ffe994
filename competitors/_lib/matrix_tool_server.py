"""An MCP server that only lists tools. Its argument has their descriptions by name, as JSON."""

import json
import sys
from typing import Any


def result(request: dict[str, Any], descriptions: dict[str, str]) -> dict[str, object]:
    if request["method"] == "initialize":
        return {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "tools", "version": "1"},
        }
    tools = [
        {"name": name, "description": description, "inputSchema": {"type": "object"}}
        for name, description in descriptions.items()
    ]
    return {"tools": tools} if request["method"] == "tools/list" else {}


def main() -> None:
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            answer = result(request, json.loads(sys.argv[1]))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": answer}), flush=True)


if __name__ == "__main__":
    main()
