#!/bin/sh
# A stand-in for a large fleet: the Python of a host that answers to many names, of which $1 is one.
# Each module really runs once. Later calls get that answer, with the asking name's own identity.
name=$1
shift
[ $# -eq 0 ] || exec python3 "$@"
payload=$(cat)
module=$(printf '%s\n' "$payload" | grep -m1 -o 'plugins\.modules\.[a-z_]*')
answer=/var/tmp/answers/$module
if [ ! -e "$answer" ]; then
    printf '%s\n' "$payload" | python3 > "$answer.$name" && mv "$answer.$name" "$answer" || exec cat "$answer.$name"
fi
exec sed "s/\"identity\": \"/&$name/" "$answer"
