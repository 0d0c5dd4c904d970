"""An indexer written with the official Python SDK, 1.x or 2.x, that logs at every level."""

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


server.run()
