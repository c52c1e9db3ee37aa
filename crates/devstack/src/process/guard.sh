# Ends a server when its supervisor dies, even by SIGKILL: only the supervisor can write to our stdin,
# so its death is our end of input. We lead the server's process group. $1 is the server's stop signal.
trap '' HUP INT TERM

children() { cat /proc/"$1"/task/*/children || pgrep -P "$1"; }
tree() {
    echo "$1"
    for child in $(children "$1"); do tree "$child"; done
}

if read -r server; then
    read -r _
    family=$(tree "$server")
    # Half a second lets Postgres hand back its shared memory, which would otherwise stay until a reboot.
    for member in $family; do kill -CONT "$member"; done
    kill -"$1" "$server"
    for _ in 1 2 3 4 5; do kill -0 "$server" && sleep 0.1; done
    for member in $family; do kill -KILL "$member"; done
fi
kill -KILL 0
