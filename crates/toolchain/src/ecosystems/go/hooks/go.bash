# shellcheck shell=bash disable=SC2154
# Runs `go test` with -json, keeps the events, and prints what the command would have printed.
start=()
if [[ ${1-} == -C ]]; then start=("$1" "$2") folder=$2 && shift 2; fi
[[ ${1-} == test ]] || exec "$program" "${start[@]}" "$@"
start+=("$1") && shift
if [[ ${1-} == -C ]]; then start+=("$1" "$2") folder=$2 && shift 2; fi
unhook

style=plain is_local=1 rest=()
# shellcheck disable=SC2086
for argument in ${GOFLAGS-} "$@"; do
    case ${argument/#--/-} in
    -c | -n | -h | -help | -list | -list=* | -fuzz | -fuzz=* | -json=false) exec "$program" "${start[@]}" "$@" ;;
    -json | -json=true) style=json ;;
    -v | -v=true | -test.v | -bench | -bench=*) [[ $style == json ]] || style=verbose ;;
    -*) ;;
    .* | */* | all) is_local= ;;
    esac
done
for argument; do
    [[ $argument == -failfast || $argument == --failfast ]] || rest+=("$argument")
done

record=${hooks%/*}/records/$$-$RANDOM.go
(cd "${folder-.}" && pwd -P) >"$record"
# Otherwise mawk waits for a full buffer, and a run that is killed shows nothing.
unbuffered=()
[[ $(awk -W version </dev/null 2>&1) == mawk* ]] && unbuffered=(-W interactive)
"$program" "${start[@]}" -json "${rest[@]}" | tee -a "$record" |
    if [[ $style == json ]]; then cat; else awk "${unbuffered[@]}" -v "style=$style" -v "is_local=$is_local" -f "$hooks/render.awk"; fi
status=${PIPESTATUS[0]}
printf '\nexit %s\n' "$status" >>"$record"
exit "$status"
