"""The idle Sentinel beside monit and supervisor, where they are on PATH: `python -m bench.sentinel [--seconds 60]`."""

import argparse
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from common import launch, processes
from common.home import Home
from sentinel.hogs import rss_mb
from tests.support.crew import Crew, until

KILLS = 3
STEADY_S = 11  # between kills, so that no watcher backs off


def cpu_s(pid):
    """Of all its threads, and of the children that it has waited for."""
    own_ns = sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return own_ns / 1e9 + sum(map(int, processes.stat_fields(pid)[13:15])) / os.sysconf("SC_CLK_TCK")


def pid_in(path):
    words = path.read_text().split() if path.exists() else []
    return int(words[0]) if words else None


def respawn_ms(pid_file):
    """From the kill until a new process has written its pid."""
    dead, began = until(lambda: pid_in(pid_file)), time.perf_counter()
    os.kill(dead, signal.SIGKILL)
    while pid_in(pid_file) in (None, dead):
        time.sleep(0.0005)
    return (time.perf_counter() - began) * 1000


def start_rival(stack, root, name):
    """Returns its pid, and the pid file of the child that it watches."""
    pid_file, child, config = root / f"{name}.pid", root / f"{name}.sh", root / f"{name}.conf"
    child.write_text(f"#!/bin/sh\necho $$ > {pid_file}\nexec sleep 3600\n")
    child.chmod(0o700)
    if name == "monit":
        files = "".join(f"set {kind} {root}/monit-{kind}\n" for kind in ("pidfile", "idfile", "statefile"))
        config.write_text(
            f"set daemon 1\n{files}check system $HOST\n  if memory usage > 95% then alert\n"
            f'check process child with pidfile {pid_file}\n  start program = "/usr/bin/setsid -f {child}"\n'
        )
    else:
        files = f"logfile={root}/sup.log\npidfile={root}/sup.pid\nchildlogdir={root}\n"
        config.write_text(f"[supervisord]\n{files}[program:child]\ncommand={child}\nautorestart=true\n")
    config.chmod(0o600)
    rival = subprocess.Popen(
        [name, "-I" if name == "monit" else "-n", "-c", config], stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    )
    if name == "monit":  # it leaves its child running
        stack.callback(lambda: os.kill(pid_in(pid_file), signal.SIGKILL))
    stack.callback(rival.wait)
    stack.callback(rival.terminate)
    until(lambda: pid_in(pid_file))
    return rival.pid, pid_file


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        root = Path(folder)
        crew, home = Crew(root / "home"), Home(root / "home")
        stack.callback(crew.cli, "down")
        crew.ok("up", "-d")
        watchers = {"sentinel": (launch.processes(home)["sentinel"]["pid"], home.root / "run/scout.pid")}
        watchers |= {name: start_rival(stack, root, name) for name in ("monit", "supervisord") if shutil.which(name)}
        time.sleep(3)
        before = {name: cpu_s(pid) for name, (pid, _) in watchers.items()}
        time.sleep(seconds)
        idle = {name: (rss_mb(pid), (cpu_s(pid) - before[name]) / seconds) for name, (pid, _) in watchers.items()}
        whole_mb = sum(map(rss_mb, crew.processes()))
        respawns = {name: [] for name in watchers}
        for kill in range(KILLS):
            time.sleep(STEADY_S if kill else 0)
            for name, (_, pid_file) in watchers.items():
                respawns[name].append(respawn_ms(pid_file))
    print(f"{'':12}{'RSS MiB':>8}{'% of a core':>13}{'respawn ms':>12}")
    for name, (size_mb, share) in idle.items():
        print(f"{name:12}{size_mb:8.1f}{share * 100:13.3f}{statistics.median(respawns[name]):12.1f}")
    print(f"The whole idle system: {whole_mb:.0f} MiB RSS")


if __name__ == "__main__":
    main()
