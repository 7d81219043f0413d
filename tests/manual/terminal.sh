# What a reader does between the commands of a page.
set -uo pipefail

# exited ACTUAL EXPECTED WHAT
exited() {
    [ "$1" = "$2" ] && return
    echo "FAILED with $1, and not $2: $3"
    exit 1
}

# await CONDITION WHAT: waits, for as long as the newest background job lives.
await() {
    until eval "$1"; do
        kill -0 $! 2>/dev/null || exited "an early end" "a start" "$2"
        sleep 0.05
    done
}

listens() {
    ss --listening --tcp --processes | grep --quiet "pid=$!,"
}

# The demo listens before its week is loaded.
has_loaded() {
    grep --quiet '^Ctrl-C' "$HOME/output"
}

# Ends the server that holds the other terminal, if there is one.
interrupt() {
    [ -n "${foreground:-}" ] || return 0
    kill "$foreground"
    wait "$foreground"
    exited $? 0 "stopping the server"
}
