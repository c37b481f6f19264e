# shellcheck shell=bash disable=SC2034,SC2154
# The start of every shim. The recorder sets `hooks` and `program` above it.

# Takes the entries that start with $2 out of the list in the variable named $1.
drop() {
    local rest=${!1-}: kept='' entry
    [[ $rest == *"$2"* ]] || return 0
    while [[ $rest ]]; do
        entry=${rest%%:*} rest=${rest#*:}
        [[ $entry == "$2"* ]] || kept+=$entry:
    done
    if [[ $kept ]]; then export "$1=${kept%:}"; else unset "$1"; fi
}

# Takes every hook out of the variables, so that what the tests start is not recorded.
unhook() {
    drop PATH "${hooks%/*}/"
    drop PYTHONPATH "${hooks%/*}/"
    local preload="--require \"${hooks%/*}/javascript/preload.cjs\""
    if [[ ${NODE_OPTIONS-} == *"$preload"* ]]; then
        NODE_OPTIONS=${NODE_OPTIONS/"$preload "/}
        NODE_OPTIONS=${NODE_OPTIONS/"$preload"/}
        [[ $NODE_OPTIONS ]] || unset NODE_OPTIONS
    fi
}

# A version manager that looks for the system's program must not find the shim again.
drop PATH "$hooks/bin"
if hash "${0##*/}" 2>/dev/null; then program=${0##*/}; fi
