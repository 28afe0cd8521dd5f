#!/bin/sh
# A stand-in for a large fleet: the Python of one host with many names. Each module really runs once, and
# later calls get that answer.
payload=$(cat)
answer=/var/tmp/answers/$(printf '%s\n' "$payload" | grep -m1 -o 'plugins\.modules\.[a-z_]*')
if [ ! -e "$answer" ]; then
    printf '%s\n' "$payload" | python3 > "$answer.$$"
    mv "$answer.$$" "$answer"
fi
exec cat "$answer"
