import json
import os
import socketserver
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.config import Config
from common.errors import SetupError
from common.messages.sentinel import AdmissionChanged, Recovered, Remedied, Tripped
from common.settings.sentinel import DEFAULT_RULES, Rule, SentinelSettings
from common.toml import parse_toml
from sentinel.docker import Docker
from sentinel.host import Host
from sentinel.ladder import Ladder
from sentinel.rules import Rules
from tests.support.crew import until

GB = 1 << 30


class Watcher:
    def __init__(self, capacities=(), **options):
        self.told, self.applied, self.now = [], [], 0
        self.rules = Rules(SentinelSettings(**options), dict(capacities), self.apply, self.told.append)

    def apply(self, rung, signal, reason):
        self.applied.append(rung)
        return "done"

    def see(self, *samples):
        for sample in samples:
            self.now += 1
            self.rules.observe(sample if isinstance(sample, dict) else {"memory_available_mb": sample}, self.now)
        return self

    def count(self, kind):
        return sum(isinstance(message, kind) for message in self.told)


def meminfo(available_mb, free_mb=50):
    return f"MemTotal: 8000000 kB\nMemFree: {free_mb * 1024} kB\nMemAvailable: {available_mb * 1024} kB\n"


def host(root, files, **options):
    for name, text in {"proc/meminfo": meminfo(6000), **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(str(text))
    return Host(root / "proc", root / "sys", root, **options)


def trips(signals):
    return [message.rule for message in Watcher().see(signals, signals).told if isinstance(message, Tripped)]


def test_e1_one_sample_over_a_threshold_does_nothing():
    assert Watcher().see(4000, 300, 4000, 4000).told == []
    assert Watcher().see(300, 4000).told == []


def test_e1_a_signal_that_hovers_trips_once_and_recovers_once():
    watcher = Watcher().see(4000, *[490, 495, 510, 499, 520, 505] * 30, *[4000] * 10)
    assert (watcher.count(Tripped), watcher.count(Recovered)) == (1, 1)
    assert [message.open for message in watcher.told if isinstance(message, AdmissionChanged)] == [False, True]


def test_a_spiky_signal_trips_on_its_average():
    assert Watcher().see(*[250, 520] * 4).count(Tripped) == 1


def test_the_ladder_climbs_cheapest_first_and_steps_down():
    watcher = Watcher().see(*[400] * 45)
    assert list(dict.fromkeys(watcher.applied)) == ["stop_admitting", "unload", "preempt", "restart", "notify"]
    assert watcher.applied.count("notify") == 1
    rungs = [watcher.see(4000).rules.report()["rules"]["memory"]["rung"] for _ in range(6)]
    assert rungs == ["notify", "restart", "preempt", "unload", "stop_admitting", None]


def test_a_critical_sample_preempts_at_once_with_admission_closed_first():
    watcher = Watcher().see(4000, 100)
    assert watcher.applied == ["stop_admitting", "unload", "preempt"]
    assert [type(message) for message in watcher.told[:3]] == [Tripped, AdmissionChanged, Remedied]


def test_a_default_threshold_fits_a_small_disk_and_a_chosen_one_stands():
    small, roomy, short = {"disk_free_mb": 64}, {"disk_free_mb": 50}, {"disk_free_mb": 5}
    assert Watcher(small).see(roomy, roomy).count(Tripped) == 0
    assert Watcher(small).see(short, short, *[roomy] * 3).count(Recovered) == 1
    assert Watcher(small, rules={"disk": Rule(below=60)}).see(roomy, roomy).count(Tripped) == 1


def test_a_disk_that_stays_full_does_not_fill_the_journal():
    watcher = Watcher().see(*[{"disk_free_mb": 0}] * 300)
    assert 5 < watcher.applied.count("prune") < 15
    assert [each.rung for each in watcher.told if isinstance(each, Remedied)].count("prune") == 1


def test_a_dry_run_reports_and_does_nothing():
    watcher = Watcher(dry_run=True).see(*[100] * 60)
    assert (watcher.applied, watcher.count(AdmissionChanged), watcher.count(Tripped)) == ([], 0, 1)
    assert [message.dry_run for message in watcher.told if isinstance(message, Remedied)] == [True] * 5


def test_a_new_sentinel_ends_the_trip_of_the_last():
    standing = {each.standing_key(): each for each in Watcher().see(400, 400).told if each.standing_key()}
    watcher = Watcher()
    watcher.rules.resume(standing, 0)
    assert watcher.see(4000, 4000).told == [Recovered(rule="memory"), AdmissionChanged(open=True)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.none() | st.floats(0, 1200), max_size=60))
def test_trips_and_recoveries_alternate_and_calm_always_returns(samples):
    ladder, tripped = Ladder(DEFAULT_RULES["memory"]), False
    for now, sample in enumerate([*samples, *[None] * 7]):
        outcome = ladder.sample(sample, now * 4)
        assert not (outcome.tripped and tripped) and not (outcome.recovered and not tripped)
        assert not outcome.remedies or sample < 500
        tripped = (tripped or outcome.tripped) and not outcome.recovered
        assert tripped == bool(ladder.height)
    assert not tripped


def test_e2_page_cache_and_a_zfs_arc_are_not_a_shortage(tmp_path):
    assert trips(host(tmp_path, {}).fast(0)) == []
    assert trips(host(tmp_path, {"proc/meminfo": meminfo(300)}).fast(0)) == ["memory"]
    arc = f"name type data\nc_min 4 {GB}\nl2_size 4 1\nsize 4 {5 * GB}\n"
    signals = host(tmp_path, {"proc/meminfo": meminfo(300), "proc/spl/kstat/zfs/arcstats": arc}).fast(0)
    assert (signals["memory_available_mb"], trips(signals)) == (300 + 4096, [])


@pytest.mark.parametrize(("cache", "tripped"), [(0, ["cgroup"]), (GB // 2, [])])
def test_e3_a_full_cgroup_trips_on_a_host_with_memory(tmp_path, cache, tripped):
    files = {
        "proc/self/cgroup": "0::/user.slice/quartet.service\n",
        "sys/fs/cgroup/user.slice/quartet.service/memory.max": "max\n",
        "sys/fs/cgroup/user.slice/memory.max": GB,
        "sys/fs/cgroup/user.slice/memory.current": GB - 4096,
        "sys/fs/cgroup/user.slice/memory.stat": f"anon 1\ninactive_file {cache}\nactive_file 0\n",
    }
    assert trips(host(tmp_path, files).fast(0)) == tripped


@pytest.mark.parametrize(
    ("reading", "limit", "headroom"), [(255, 100, None), (97, 65261, None), (None, 100, None), (97, 100, 3)]
)
@pytest.mark.parametrize("kind", ["zone", "coretemp"])
def test_e4_an_absurd_or_absent_sensor_is_unknown(tmp_path, kind, reading, limit, headroom):
    folder, label, text, now, critical = {
        "zone": ("thermal/thermal_zone0", "trip_point_1_type", "critical\n", "temp", "trip_point_1_temp"),
        "coretemp": ("hwmon/hwmon3", "name", "coretemp\n", "temp2_input", "temp2_crit"),
    }[kind]
    files = {label: text, critical: limit * 1000} | ({now: reading * 1000} if reading else {})
    signals = host(tmp_path, {f"sys/class/{folder}/{name}": each for name, each in files.items()}).fast(0)
    assert signals["thermal_headroom_c"] == headroom
    assert trips(signals) == (["heat"] if headroom else [])


@pytest.mark.parametrize(("inodes", "tripped"), [(1_000_000, ["inodes"]), (0, [])])
def test_e7_free_blocks_and_no_inodes_trips(tmp_path, inodes, tripped):
    disk = os.statvfs_result((4096, 4096, 10**7, 10**6, 10**6, inodes, 0, 0, 0, 255))
    assert trips(host(tmp_path, {}, statvfs=lambda _: disk).slow(0)) == tripped


def test_counters_become_rates_and_old_oom_kills_are_not_news(tmp_path):
    def counters(kills, pages):
        vmstat = "nr_other 1\n" * 3000 + f"pswpin {pages}\n"
        return {"sys/fs/cgroup/memory.events": f"oom 9\noom_kill {kills}\n", "proc/vmstat": vmstat}

    pressure = {"proc/pressure/memory": "some avg10=55.50 avg60=1.00\nfull avg10=2.00 avg60=0.00\n"}
    watched = host(tmp_path, counters(7, 1000) | pressure)
    assert (watched.fast(0)["oom_kills"], watched.slow(0)["swap_in_pages_s"]) == (0, None)
    host(tmp_path, counters(8, 4000))
    assert (watched.fast(1)["oom_kills"], watched.slow(30)["swap_in_pages_s"]) == (1, 100)
    assert watched.fast(2)["memory_pressure_pct"] == 55.5
    assert watched.fast(100)["oom_kills"] == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[sentinel.rules.memroy]\nbelow = 1", "needs a `signal`"),
        ("[sentinel.rules.memory]\nclear = 1", "tripped side"),
        ("[sentinel.rules.memory]\nladder = ['reboot']", "reboot"),
        ("[sentinel.endpoints.g]\napi_base='http://a'\nhealth='http://a'\nstart='x'\nquota_usd=1", "usd_per_hour"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(text, message):
    with pytest.raises(SetupError, match=message):
        parse_toml(text.encode(), "config.toml", Config)


class Engine(BaseHTTPRequestHandler):
    answers = {
        "/version": {"ApiVersion": "1.47"},
        "/v1.47/containers/db/json": {"State": {"Running": True}},
        "/v1.47/containers/sick/json": {"State": {"Running": True, "Health": {"Status": "unhealthy"}}},
        "/v1.47/containers/dead/json": {"State": {"Running": False}},
        "/v1.47/system/df?type=image": {"LayersSize": 3 << 20},
    }

    def do_GET(self):
        self.send_response(200 if self.path in self.answers else 404)
        self.end_headers()
        self.wfile.write(json.dumps(self.answers.get(self.path, {})).encode())

    def do_POST(self):
        self.server.posted.append(self.path)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def engine(tmp_path):
    with socketserver.UnixStreamServer(str(tmp_path / "d"), Engine) as server:
        server.posted = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_containers_are_read_at_the_engines_own_api_version(engine):
    docker = Docker(engine.server_address)
    assert [docker.is_down(name) for name in ("db", "sick", "dead", "gone")] == [False, True, True, True]
    assert docker.layers_mb() == 3


def test_only_a_named_container_that_is_down_is_restarted(engine, box):
    box.up(f"[sentinel]\nidle_s = 0.1\ncontainers = ['db', 'dead']\ndocker_socket = '{engine.server_address}'")
    assert until(lambda: engine.posted) == ["/v1.47/containers/dead/restart"]
