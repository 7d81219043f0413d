#!/usr/bin/env bash
# Runs a script as an ordinary user of a machine of its own. `terminal.py` has put this in new namespaces, so the default
# ports are free, nothing else can be reached, and every process ends with the script. Only $HOME and /mnt can be written.
set -euo pipefail
ip link set lo up
mount --bind "$HOME" "$HOME"
mount --types tmpfs tmpfs /mnt
# Names that the pages make up are not looked up anywhere.
printf '%s: files\n' passwd group hosts > /mnt/nsswitch.conf
mount --bind /mnt/nsswitch.conf /etc/nsswitch.conf
mount --types tmpfs tmpfs /run
mount --options remount,bind,ro /
exec unshare --map-user=65534 --map-group=65534 bash "$@"
