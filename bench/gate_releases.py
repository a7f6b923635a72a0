"""Consecutive source releases of real libraries, kept in the user's cache. None of their code is run."""

import io
import os
import re
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urljoin

import httpx

from common.home import cache_dir

TUNED = {
    "requests": "2.28.2 2.29.0 2.30.0 2.31.0",
    "click": "8.1.3 8.1.4 8.1.5 8.1.6 8.1.7 8.1.8",
    "flask": "2.3.2 2.3.3 3.0.0 3.0.1 3.0.2 3.0.3 3.1.0",
    "jinja2": "3.1.2 3.1.3 3.1.4 3.1.5",
    "attrs": "22.2.0 23.1.0 23.2.0 24.1.0",
    "httpx": "0.25.2 0.26.0 0.27.0 0.27.1 0.27.2 0.28.0",
    "rich": "13.6.0 13.7.0 13.7.1 13.8.0",
    "urllib3": "2.0.7 2.1.0 2.2.0 2.2.1 2.2.2",
    "packaging": "23.1 23.2 24.0 24.1 24.2",
    "pytest": "8.1.2 8.2.0 8.2.1 8.2.2 8.3.0",
}
HELD_OUT = {
    "httpcore": "1.0.2 1.0.3 1.0.4 1.0.5 1.0.6",
    "tqdm": "4.66.1 4.66.2 4.66.3 4.66.4 4.66.5",
    "tomlkit": "0.12.3 0.12.4 0.12.5 0.13.0",
    "waitress": "2.1.2 3.0.0 3.0.1",
    "uvicorn": "0.29.0 0.30.0 0.30.1 0.30.2",
}
# What those libraries import, so that third-party names are judged too.
_DEPENDENCIES = (
    "pytest==8.3.3 werkzeug==3.1.3 jinja2==3.1.4 click==8.1.7 itsdangerous==2.2.0 blinker==1.9.0 urllib3==2.2.3 "
    "idna==3.10 certifi==2024.8.30 httpcore==1.0.7 anyio==4.6.2.post1 pygments==2.18.0 markdown-it-py==3.0.0 "
    "attrs==24.2.0 typing-extensions==4.12.2 setuptools==75.6.0 hypothesis==6.119.4 trio==0.27.0 httpx==0.27.2"
)
_CHANGELOG = re.compile(
    r"(^|/)(changes|changelog|history|release-notes|versionhistory|releases/v[\d.]+)\.(rst|md)$", re.I
)


@dataclass(frozen=True)
class Release:
    name: str
    root: Path
    files: dict[str, bytes]

    def notes_since(self, old: "Release") -> str:
        notes = []
        for path in filter(_CHANGELOG.search, self.files):
            known = set(old.files.get(path, b"").splitlines())
            notes += [line for line in self.files[path].splitlines() if line not in known]
        return b"\n".join(notes).decode(errors="replace")

    def is_library(self, path: str) -> bool:
        return path.startswith(("src/", f"{self.name}/"))


def fetch(name: str, version: str) -> Release:
    root = cache_dir() / "bench-gate" / f"{name}-{version}"
    if not root.exists():
        index = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/")
        page = httpx.get(f"{index}/{name}/", follow_redirects=True, timeout=60).raise_for_status()
        (link, *_) = re.findall(rf'href="([^"#]*{name}-{re.escape(version)}\.tar\.gz)', page.text, re.I)
        archive = httpx.get(urljoin(str(page.url), link), follow_redirects=True, timeout=60).raise_for_status()
        unpacked = root.with_name(f"{root.name}.partial")
        with tarfile.open(fileobj=io.BytesIO(archive.content)) as tar:
            tar.extractall(unpacked, filter="data")
        next(unpacked.iterdir()).rename(root)
        unpacked.rmdir()
    paths = [path for path in root.rglob("*") if path.is_file() and not path.is_symlink()]
    kept = [path for path in paths if ".egg-info" not in str(path) and path.name != "PKG-INFO"]
    return Release(name, root, {str(path.relative_to(root)): path.read_bytes() for path in kept})


def site_packages() -> Path:
    site = cache_dir() / "bench-gate" / "site-packages"
    if not site.exists():
        install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable]
        subprocess.run([*install, "--only-binary", ":all:", "--target", site, *_DEPENDENCIES.split()], check=True)
    return site
