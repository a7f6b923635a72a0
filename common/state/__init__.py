"""The one fold from events to task state, shared by the tiers, the CLI, the web page and MCP."""
