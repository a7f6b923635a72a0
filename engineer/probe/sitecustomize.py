"""Loaded by every Python that a test command starts. It attaches the probe if a test runner is imported.

This folder runs in the user's interpreter, so it keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_PROBES = {"_pytest.config": "quartet_pytest", "unittest.runner": "quartet_unittest"}


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name in _PROBES else None
        if spec:
            load = spec.loader.exec_module

            def load_and_attach(module: Any) -> None:
                load(module)
                # Last on the path, and put back in case the runner has rebuilt that.
                sys.path.append(_HERE)
                importlib.import_module(_PROBES[name]).attach(module)

            spec.loader.exec_module = load_and_attach
        return spec


def _load_the_environments_own() -> None:
    elsewhere = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    spec: Any = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec:
        util = importlib.import_module("importlib.util")
        spec.loader.exec_module(util.module_from_spec(spec))


if __name__ == "sitecustomize":
    if "QUARTET_REPORT" in os.environ:
        sys.meta_path.insert(0, _Finder())
    _load_the_environments_own()
