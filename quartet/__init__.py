"""What people touch: the command line, the web page and the MCP server."""
