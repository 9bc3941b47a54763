"""A server on the official SDK."""

from mcp.server import MCPServer

server = MCPServer("sums")


@server.tool()
def divide(top: int, bottom: int = 1) -> float:
    """Divide two numbers."""
    return top / bottom


server.run()
