#!/usr/bin/env bash
# Measures a shared ledger against a git daemon on loopback. docs/remotes.md has the method.
#
#     benches/remote.sh FOIL LONG
#
# LONG is a folder with the `repo` and `home` of a long ledger, as benches/run makes it. It is not changed.
set -euo pipefail
foil=$(realpath "$1") long=$(realpath "$2") seconds=${SECONDS_EACH:-15}
scratch=$(mktemp -d)
cd "$scratch"
unset "${!FOIL_@}" "${!CLAUDE@}" "${!CODEX_@}" AI_AGENT GEMINI_CLI
export HOME=$scratch GIT_CONFIG_NOSYSTEM=1
git config --global user.name Bench
git config --global user.email bench@example.com
git config --global init.defaultBranch main

# Every connection waits for as long as the file `delay` says, as one to a distant host does.
echo 0 >delay
printf '#!/bin/sh\nread -r delay <"%s/delay"; [ "%s" = 0 ] || sleep "%s"\n' "$scratch" "\$delay" "\$delay" >wait.sh
chmod +x wait.sh
port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
"$(git --exec-path)/git-daemon" --listen=127.0.0.1 --port="$port" --export-all --enable=receive-pack \
    --max-connections=0 --base-path="$scratch" --access-hook="$scratch/wait.sh" --log-destination=none &
daemon=$!
trap 'kill $daemon; rm -rf "$scratch"' EXIT
url=git://127.0.0.1:$port
git init -q --bare long.git
until git ls-remote "$url/long.git" 2>/dev/null; do sleep 0.1; done

now() { date +%s.%N; }
since() { jq -n "$(now) - $1"; }
# on CLONE ARGS…
on() { FOIL_HOME=$scratch/$1.home "$foil" -C "$1" --json "${@:2}" 2>>"$scratch/stderr"; }

# team NAME CLONES
team() {
    git init -q --bare "$1.git"
    git clone -q "$url/$1.git" "$1-0" 2>/dev/null
    git -C "$1-0" commit -q --allow-empty -m Start
    git -C "$1-0" push -q origin main
    on "$1-0" init --agents a0 >/dev/null
    root=$(on "$1-0" --as operator remote add origin | jq -r .root)
    for ((clone = 1; clone < $2; clone++)); do
        git clone -q "$url/$1.git" "$1-$clone"
        key=$(on "$1-$clone" join origin --name "a$clone" --root "$root" | jq -r .pubkey)
        on "$1-0" --as operator agent add "a$clone" --pubkey "$key" >/dev/null
    done
}

# repeat LOG COMMAND… runs it until the time is up, and logs how long each run took.
repeat() {
    local end=$((EPOCHSECONDS + seconds)) began
    while ((EPOCHSECONDS < end)); do
        began=$EPOCHREALTIME
        "${@:2}" >/dev/null
        echo "$EPOCHREALTIME $began" >>"$1"
    done
}
plain_git() { git -C "$1" pull -q && git -C "$1" commit -q --allow-empty -m Event && git -C "$1" push -q; }

echo "| Delay | Clones | Writers on each | Events a second | ÷ git | Median send, s | Slowest, s | Least share |"
echo "|---|---|---|---|---|---|---|---|"
for delay in 0 0.5; do
    echo 0 >delay && team "git$delay" 1 && echo "$delay" >delay
    began=$(now)
    repeat "git$delay.log" plain_git "git$delay-0"
    git_rate=$(jq -n "$(wc -l <"git$delay.log") / $(since "$began")")
    printf '| %s s | git pull, commit, push | 1 | %.1f | 1.00 | | | |\n' "$delay" "$git_rate"
    for shape in "1 1" "3 1" "10 1" "3 5"; do
        read -r clones writers <<<"$shape"
        name=team$delay-$clones-$writers loops=()
        echo 0 >delay && team "$name" "$clones" && echo "$delay" >delay
        began=$(now)
        for ((n = 0; n < clones * writers; n++)); do
            clone=$((n % clones))
            repeat "$name-$clone.log" on "$name-$clone" --as "a$clone" send operator --fyi -m "An event." &
            loops+=($!)
        done
        for loop in "${loops[@]}"; do wait "$loop"; done
        took=$(since "$began") sent=$(cat "$name"-*.log | wc -l)
        arrived=$(($(git --git-dir "$name.git" rev-list --count refs/foil/ledger) - clones))
        ((arrived == sent)) || { echo "$sent were sent, and $arrived arrived" >&2 && exit 1; }
        fewest=$(wc -l "$name"-*.log | awk '{ print $1 }' | sort -n | sed -n 1p)
        awk '{ print $1 - $2 }' "$name"-*.log | sort -n | awk -v row="$delay s | $clones | $writers" \
            -v took="$took" -v git="$git_rate" -v fewest=$((fewest * clones)) '{ times[NR] = $1 } END {
                printf "| %s | %.1f | %.2f | %.2f | %.1f | %.2f |\n",
                    row, NR / took, NR / took / git, times[int((NR + 1) / 2)], times[NR], fewest / NR }'
    done
done

echo 0 >delay
git -C "$long/repo" push -q "$url/long.git" HEAD:refs/heads/main
git -C "$long/repo/.git/foil/ledger.git" push -q "$scratch/long.git" HEAD:refs/foil/ledger
git init -q --bare fetched.git
git clone -q "$url/long.git" joiner
began=$(now)
git -C fetched.git fetch -q "$url/long.git" refs/foil/ledger
fetch=$(since "$began") began=$(now)
events=$(on joiner join origin --name newcomer | jq .events)
join=$(since "$began")
printf '\njoin: %s events in %.1f s, which is %.2f times a bare git fetch of them (%.1f s)\n' \
    "$events" "$join" "$(jq -n "$join / $fetch")" "$fetch"
