#!/bin/sh
# Starts the Sentinel, and starts it again whenever it dies. The Sentinel looks after everything else.
# Usage: supervise.sh [PYTHON]. `quartet up` runs it with the caller's environment, which holds the models' keys.
python=${1:-python3}
child=
stopping=
failures=0
trap 'stopping=1; [ -z "$child" ] || kill "$child" 2>/dev/null' HUP INT TERM

# A signal interrupts `wait` while the child is still shutting down.
finish() {
    [ -z "$stopping" ] || kill "$child" 2>/dev/null
    while wait "$child"; status=$?; kill -0 "$child" 2>/dev/null; do :; done
    child=
}

while [ -z "$stopping" ]; do
    IFS=. read -r began _ </proc/uptime
    "$python" -P -m sentinel &
    child=$!
    finish
    case $status in
        0) exit 0 ;;
        137 | 142) continue ;;  # killed from outside, or by its own watchdog: start again at once
    esac
    # It failed by itself, and may do so again: wait 0, 1, 2, 4, 8, 16 and then 32 s.
    IFS=. read -r now _ </proc/uptime
    [ $((now - began)) -lt 300 ] || failures=0
    [ -n "$stopping" ] || echo "supervisor: the Sentinel exited with status $status" >&2
    sleep $(((1 << failures) / 2)) &
    child=$!
    finish
    [ "$failures" -ge 6 ] || failures=$((failures + 1))
done
exit 0
