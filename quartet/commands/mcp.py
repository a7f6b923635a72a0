"""`quartet mcp`."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = 'An editor starts it. In its MCP settings: {"command": "quartet", "args": ["mcp"]}'


def run(_args: argparse.Namespace) -> int:
    import anyio

    from quartet.mcp_server import serve

    anyio.run(serve)
    return 0
