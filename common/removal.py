"""Removes what tests and package managers leave, which may include folders that even their owner may not write."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
        if path.exists():
            subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True, check=False)
            shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            if not os.access(path.parent, os.W_OK):
                path.parent.chmod(0o755)
            path.unlink()
