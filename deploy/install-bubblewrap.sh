#!/bin/sh
# Installs bubblewrap from the system's packages, if it is missing.
set -eu
command -v bwrap >/dev/null && exit 0
[ "$(id -u)" = 0 ] && as_root= || as_root=sudo
echo "Installing bubblewrap, the sandbox that tests run in." >&2
if command -v apt-get >/dev/null; then
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq bubblewrap
elif command -v dnf >/dev/null; then
    $as_root dnf install -y bubblewrap
elif command -v pacman >/dev/null; then
    $as_root pacman -S --noconfirm bubblewrap
else
    echo "error: no known package manager here" >&2
    echo "hint: install bubblewrap yourself, and run this again" >&2
    exit 2
fi
