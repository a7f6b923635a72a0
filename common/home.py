"""Where Quartet keeps its state, configuration and downloads."""

import os
from pathlib import Path

# The kernel allows 107 bytes in the path of a Unix socket.
_SOCKET_PATH_BYTES = 100


def _xdg(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default) / "quartet"


def cache_dir() -> Path:
    """Downloads and converted models. QUARTET_HOME does not move them."""
    return _xdg("XDG_CACHE_HOME", ".cache")


class Home:
    """The folders of one running system."""

    def __init__(self, root: Path | None = None) -> None:
        if root is None and (named := os.environ.get("QUARTET_HOME")):
            root = Path(named).expanduser().absolute()
        self.root = root or _xdg("XDG_STATE_HOME", ".local/state")
        self.config = (root or _xdg("XDG_CONFIG_HOME", ".config")) / "config.toml"
        self.journal = self.root / "journal.db"
        self.blobs = self.root / "blobs"

    def folder(self, *names: str) -> Path:
        """A private folder under the state root, made on first use."""
        path = self.root
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in names:
            path /= name
            path.mkdir(mode=0o700, exist_ok=True)
        return path

    def bus_address(self) -> str:
        run = self.folder("run")
        if len(bytes(run / "bus")) > _SOCKET_PATH_BYTES:
            # A descriptor names the same folder in a few bytes. It stays open for ZeroMQ's reconnects.
            return f"ipc:///proc/self/fd/{os.open(run, os.O_PATH)}/bus"
        return f"ipc://{run}/bus"
