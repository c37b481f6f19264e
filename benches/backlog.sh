#!/usr/bin/env bash
# Times creating, listing and showing beside Backlog.md, with 100 items and with 5,000.
#
# Usage: backlog.sh FOIL, with FOIL a release build. It installs Backlog.md from npm into a scratch folder.
set -euo pipefail
foil=$(realpath "$1") rounds=7
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
npm install --silent --prefix "$scratch" --cache "$scratch/cache" backlog.md@1.52.0
# Its own executable, without the start of Node that the npm wrapper adds.
backlog=$(echo "$scratch"/node_modules/backlog.md-*/backlog)
printf '[user]\nname = a\nemail = a@example.com\n' >"$scratch/.gitconfig"
bare() { env -i PATH="$PATH" HOME="$scratch" "$@" </dev/null; }

order() { printf '# Page %s\nObjective: It exists.\nAcceptance:\n- exists: \140%s.md\140\n\nFiles: %s.md\n\n' "$1" "$1" "$1"; }
timed() {
    local name=$1 started=${EPOCHREALTIME/[.,]/}
    shift
    bare "$@" >"$scratch/said" 2>&1 || { cat "$scratch/said" >&2 && exit 1; }
    echo $((${EPOCHREALTIME/[.,]/} - started)) >>"../$name"
}
median() { sort -n "../$1" | sed -n "$((rounds / 2 + 1))p"; }

printf '| Items | Step | Backlog.md, ms | foil, ms | Ratio |\n|---|---|---|---|---|\n'
for items in 100 5000; do
    mkdir -p "$scratch/$items/repo" && cd "$scratch/$items/repo"
    bare git init -qb main
    bare git commit -qm Start --allow-empty
    bare "$backlog" init bench --defaults --integration-mode none >/dev/null 2>&1
    bare "$backlog" config set remoteOperations false >/dev/null 2>&1
    bare "$backlog" task create "Page 1" -d "It exists." --ac "The page is there" >/dev/null
    # The rest are copies of the file that it wrote, since it would take hours to create them one by one.
    task=$(cat backlog/tasks/*)
    for ((n = 2; n <= items; n++)); do
        copy=${task/TASK-1/TASK-$n}
        echo "${copy/Page 1/Page $n}" >"backlog/tasks/task-$n - Page-$n.md"
    done
    bare "$foil" init --operator ada --agents rex >/dev/null
    for ((n = 1; n <= items; n++)); do order "$n"; done >../orders.md
    id=$(bare "$foil" --json --as ada order ../orders.md --defer-control 2>../warnings | jq -r '.ids[49]')

    for ((n = items + 1; n <= items + rounds; n++)); do
        order "$n" >../order.md
        timed create.theirs "$backlog" task create "Page $n" -d "It exists." --ac "The page is there"
        timed create.ours "$foil" --as ada order ../order.md
        timed list.theirs "$backlog" task list --plain --limit 20
        timed list.ours "$foil" --as rex ready --limit 20
        timed "list all.theirs" "$backlog" task list --plain
        (($(grep -c Page "$scratch/said") == n))
        timed "list all.ours" "$foil" --as rex ready --all
        (($(grep -c Page "$scratch/said") == n))
        timed show.theirs "$backlog" task view 50 --plain
        timed show.ours "$foil" --as rex show "$id"
    done
    for step in create list "list all" show; do
        awk -v row="| $items | $step" -v theirs="$(median "$step.theirs")" -v ours="$(median "$step.ours")" \
            'BEGIN { printf "%s | %.0f | %.1f | %.0f |\n", row, theirs / 1000, ours / 1000, theirs / ours }'
    done
done
