#!/usr/bin/env bash
# Times the commands that run the gate in a repository of 50,000 files, beside `git status`.
#
# Usage: gate.sh FOIL, with FOIL a release build. It exits 1 if `foil gate` costs over three times as much.
set -euo pipefail
foil=$(realpath "$1") rounds=11
# shellcheck source=benches/timing.bash
source "$(dirname "$0")/timing.bash"

mkdir "$scratch/repo" && cd "$scratch/repo"
mkdir -p src/{0..49}/{0..39}
for ((n = 0; n < 50000; n++)); do echo $((n % 500)) >"src/$((n / 1000))/$((n / 25 % 40))/$n.txt"; done
bare git init -qb main
bare git add -A
bare git commit -qm Files
bare git repack -adq
bare "$foil" init --operator ada --agents rex >/dev/null

# work CHECKS: files an order with those checks on the file NEW, and commits that file on a branch of its own.
count=0
work() {
    local file=new$((++count))
    bare git switch -qc "$file" main
    printf '# Write %s\nObjective: It is there.\nAcceptance:\n%s\n\nFiles: %s\n' "$file" "${1//NEW/$file}" "$file" >../order.md
    timed "order $count" "$foil" --json --as ada order ../order.md
    id=$(jq -r .id ../said)
    bare "$foil" --as rex claim "$id" >/dev/null
    echo work >"$file"
    bare git add "$file"
    bare git commit -qm "Write $file"
}
one=$'- run: \140test -s NEW\140'
three=$one$'\n- keep: \140true\140\n- keep: \140test -d src\140'

for ((round = 0; round < rounds; round++)); do
    work "$one"
    # With its key out of reach, the gate leaves the order for later.
    mv ../home/teams/*/keys/gate.* ..
    bare "$foil" --as rex submit "$id" >/dev/null 2>&1 || (($? == 3))
    mv ../gate.* ../home/teams/*/keys/
    timed "foil gate, one command" "$foil" gate
    grep -q '^verified' ../said
    # The first may have an index to write.
    bare git status --porcelain
    timed "git status" git status --porcelain
    work "$one"
    timed "foil submit, one command" "$foil" --as rex submit "$id"
    work "$one"
    timed "foil check, one command" "$foil" --as rex check "$id"
    bare "$foil" --as rex release "$id" >/dev/null
    work "$three"
    timed "foil submit, three commands" "$foil" --as rex submit "$id"
    work $'- exists: \140NEW\140'
    timed "foil submit, one exists:" "$foil" --as rex submit "$id"
done
mv "../order 1" "../foil order, cold slot"

printf '| | ms | ÷ git status |\n|---|---|---|\n'
for name in "git status" "foil "{gate,submit,check}", one command" "foil submit, "{"three commands","one exists:"} "foil order, cold slot"; do
    awk -v name="$name" -v time="$(median "$name")" -v status="$(median "git status")" \
        'BEGIN { printf "| %s | %.0f | %.1f |\n", name, time / 1000, time / status }'
done
(($(median "foil gate, one command") <= 3 * $(median "git status")))
