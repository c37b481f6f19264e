#!/bin/sh
# Plays plan.toml offline, in a new temporary folder. Further arguments go to `foil trial`.
# It needs foil and python3 on the PATH.
set -eu
example=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
mkdir "$work/plan"
cd "$work/plan"
FOIL_NOTARY_SECRET=$(foil notary keygen)
export FOIL_NOTARY_SECRET FOIL_HOME="$work/keys"

# Waits for a server to say where it listens.
found() {
    for _ in $(seq 600); do
        grep -om1 "$1" "$2" && return
        sleep 0.1
    done
    cat "$2" >&2
    return 1
}

: >site.out && : >notary.out
python3 "$example/service.py" >site.out &
site=$!
trap 'kill $site ${notary:-}' EXIT
port=$(found '^[0-9][0-9]*' site.out)
foil notary serve --upstream "http://127.0.0.1:$port" --listen 127.0.0.1:0 --sign 'POST /*' --log requests.jsonl 2>notary.out &
notary=$!
address=$(found 'on http://[0-9.:]*' notary.out)
sed "s|http://127.0.0.1:8080|${address#on }|" "$example/plan.toml" >plan.toml

foil engine add scripted --command "python3 '$example/probe.py'" >/dev/null
foil trial plan.toml --out "$work/results" "$@"
echo "These probes are a script. Their success rates are scripted, and say nothing about any model." >&2
