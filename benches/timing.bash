# shellcheck shell=bash
# What gate.sh and verdict.sh share: a scratch home, and timings that are kept in the folder above the repository.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
printf '[user]\nname = a\nemail = a@example.com\n[gc]\nauto = 0\n' >"$scratch/.gitconfig"
bare() { env -i PATH="$PATH" HOME="$scratch" FOIL_HOME="$scratch/home" "$@" </dev/null; }
timed() {
    local name=$1 started=${EPOCHREALTIME/[.,]/}
    shift
    bare "$@" >../said 2>../warned || { cat ../said ../warned >&2 && exit 1; }
    echo $((${EPOCHREALTIME/[.,]/} - started)) >>"../$name"
}
median() { sort -n "../$1" | awk '{ times[NR] = $1 } END { print times[int(NR / 2) + 1] }'; }
