#!/usr/bin/env bash
# Times `foil run` with engines that take no time, beside the same git work done by a shell loop.
#
# Usage: runner_cost.sh FOIL, with FOIL a release build. Linux only. It exits 1 if an order fails to land,
# or if four times the orders take more than twice the memory, or twice the time for each.
set -euo pipefail
foil=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export HOME=$scratch FOIL_HOME=$scratch/keys FOIL_CACHE=$scratch/cache
printf '[user]\nname = a\nemail = a@example.com\n' >"$HOME/.gitconfig"
bare() { env -i PATH="$PATH" HOME="$HOME" FOIL_HOME="$FOIL_HOME" FOIL_CACHE="$FOIL_CACHE" "$@"; }
now_ms() { echo $(($(date +%s%N) / 1000000)); }

repository() {
    git init -q -b main "$scratch/$1"
    cd "$scratch/$1"
    git commit -q --allow-empty -m Start
}

by_hand() {
    repository by-hand
    local started
    started=$(now_ms)
    for n in $(seq "$1"); do
        git worktree add -q -b "w$n" ../work
        (cd ../work && echo x >"f$n" && git add -A && git commit -qm "Write f$n")
        git merge -q --ff-only "w$n"
        git worktree remove ../work
    done
    echo $((($(now_ms) - started) / $1))
}

# Prints the milliseconds for each order, and the runner's peak memory in KiB.
by_runner() {
    local orders=$1 jobs=$2 started peak=0 seen
    repository "run-$orders-$jobs"
    bare "$foil" init --agents "$(seq -s, -f 'a%g' 20)" >/dev/null
    for n in $(seq 20); do
        bare "$foil" engine add "e$n" --command "sed -n 's/^- Change only: \(f[0-9]*\).*/echo x > \1/p' | sh" >/dev/null
        bare "$foil" engine assign "a$n" "e$n" >/dev/null
    done
    for n in $(seq "$orders"); do
        printf '# Write f%s\nObjective: It is there.\nAcceptance:\n- exists: "f%s"\n\nFiles: f%s\n\n' "$n" "$n" "$n"
    done | bare "$foil" --as operator order - >/dev/null 2>&1
    started=$(now_ms)
    "$foil" run --once --land --jobs "$jobs" >/dev/null &
    while seen=$(awk '/^VmHWM/ { print $2 }' "/proc/$!/status" 2>/dev/null) && [[ $seen ]]; do
        peak=$seen
        sleep 0.1
    done
    wait $!
    [[ $(git ls-files | wc -l) == "$orders" ]] || { echo "not every order landed" >&2; exit 1; }
    echo "$((($(now_ms) - started) / orders)) $peak"
}

hand_ms=$(by_hand 50)
printf '%-32s %5d ms an order\n' "git by hand" "$hand_ms"
declare -A ms kib
for size in "50 1" "50 20" "200 20"; do
    read -r orders jobs <<<"$size"
    figures=$(by_runner "$orders" "$jobs")
    ms[$size]=${figures% *} kib[$size]=${figures#* }
    ratio=$(awk "BEGIN { printf \"%.1f\", ${ms[$size]} / $hand_ms }")
    printf '%-32s %5d ms an order, %sx, peak %d MiB\n' "$orders orders, $jobs at once" "${ms[$size]}" "$ratio" $((kib[$size] / 1024))
done
((ms["200 20"] <= 2 * ms["50 20"] && kib["200 20"] <= 2 * kib["50 20"]))
