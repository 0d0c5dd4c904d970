"""An indexer written with the official Python SDK, 1.x or 2.x, that logs at every level.

With a port as its argument it serves Streamable HTTP, and with a certificate and its key as well, https.
"""

import sys

try:
    from mcp.server.mcpserver import Context
    from mcp.server.mcpserver import MCPServer as Server
except ImportError:
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as Server

server = Server("sdk")


@server.tool()
async def update(projectPath: str, ctx: Context) -> str:
    await ctx.debug("looking")
    await ctx.info(f"scanning {projectPath}")
    await ctx.warning("two\nlines")
    await ctx.error("one file failed")
    return "Updated: 3"


@server.tool()
def callers(projectPath: str, name: str) -> list[str]:
    return [f"{projectPath} calls {name}"]


if len(sys.argv) == 1:
    server.run()
else:
    import uvicorn

    tls = dict(zip(["ssl_certfile", "ssl_keyfile"], sys.argv[2:], strict=False))
    uvicorn.run(server.streamable_http_app(), host="127.0.0.1", port=int(sys.argv[1]), **tls)
