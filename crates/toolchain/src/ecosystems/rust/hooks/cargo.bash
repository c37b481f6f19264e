# shellcheck shell=bash disable=SC2154
# Keeps all that `cargo test` or `cargo nextest run` prints, whatever the command then does with it.
given=("$@") start=() runner='' is_quiet=''
while (($#)) && [[ -z $runner ]]; do
    case $1 in
    -q | --quiet) is_quiet=1 ;;
    --color | --config | -Z) start+=("$1" "${2-}") && shift ;;
    -* | +*) start+=("$1") ;;
    test | t) runner='test' ;;
    nextest) if [[ ${2-} == run || ${2-} == r ]]; then runner=nextest && shift; else break; fi ;;
    *) break ;;
    esac
    shift
done
[[ $runner ]] || exec "$program" "${given[@]}"
unhook

rest=() manifest=() keep_going=(--no-fail-fast)
while (($#)); do
    case "$runner $1 ${2-}" in
    *' --no-run '* | *' --list '* | *' --help '* | *' -h '*) exec "$program" "${given[@]}" ;;
    # The terse format does not name the tests that pass.
    'test -q '* | 'test --quiet '* | 'test --format=terse '*) is_quiet=1 && shift && continue ;;
    'test --format terse') is_quiet=1 && shift 2 && continue ;;
    'test --format=pretty '* | 'test --format pretty') ;;
    'test --format'*) exec "$program" "${given[@]}" ;;
    *' --no-fail-fast '*) keep_going=() ;;
    *" --manifest-path $2") manifest=("$1" "$2") ;;
    "$runner --manifest-path="*) manifest=("$1") ;;
    esac
    rest+=("$1") && shift
done
if [[ ${CARGO_TERM_QUIET-} == true ]]; then is_quiet=1 && unset CARGO_TERM_QUIET; fi

record=${hooks%/*}/records/$$-$RANDOM
workspace=$("$program" "${start[@]}" locate-project --workspace --message-format plain "${manifest[@]}" 2>/dev/null)
if [[ $runner == nextest ]]; then
    # The project's own settings come before these.
    printf '[profile.default]\nfail-fast = false\n[profile.default.junit]\npath = "%s"\nstore-success-output = true\n' \
        "$record.nextest" >"$record.toml"
    command=(nextest run --tool-config-file "counterfoil:$record.toml")
else
    command=(test "${keep_going[@]}")
fi
exec 3>>"$record.cargo"
printf '%s\n' "$runner" "$(pwd -P)" "${workspace%/*}" >&3

# Only one pipe keeps the order of cargo's lines and the tests', so each line is sent back to its likely stream.
relay() {
    local line is_testing='' last="counterfoil: end of $$" status=$'^(\033\\[[0-9;]*m)* +(\033\\[[0-9;]*m)*([A-Z][a-z-]+)'
    trap '' PIPE
    while IFS= read -r line; do
        # A process that a test left behind may hold the pipe open.
        if [[ $line == *"$last" ]]; then
            printf '%s' "${line%"$last"}"
            printf '%s\n%s\n' "${line%"$last"}" 'counterfoil: end' >&3
            return
        fi
        printf '%s\n' "$line" >&3
        if [[ $line != test\ * && $line =~ $status ]]; then
            case ${BASH_REMATCH[3]} in
            Running | Doc-tests | Compiling | Finished | Downloading | Downloaded | Updating | Locking | Blocking)
                [[ ${BASH_REMATCH[3]} == Finished && $runner == test ]] && is_testing=1
                [[ $is_quiet ]] || printf '%s\n' "$line" >&2
                continue
                ;;
            esac
        fi
        case $is_testing$is_quiet:$line in
        11:test\ *\ ...\ ok) printf . ;;
        11:test\ *\ ...\ ignored*) printf i ;;
        *:error:\ *) printf '%s\n' "$line" >&2 ;;
        *) if [[ $is_testing || $line == '{'* ]]; then printf '%s\n' "$line"; else printf '%s\n' "$line" >&2; fi ;;
        esac
    done
}
{
    "$program" "${start[@]}" "${command[@]}" "${rest[@]}" 3>&-
    status=$?
    echo "counterfoil: end of $$"
    exit "$status"
} 2>&1 | relay
exit "${PIPESTATUS[0]}"
