# shellcheck shell=bash disable=SC2154
if [[ " $* ${NODE_OPTIONS-} " == *[\ -]-permission\ * ]]; then
    # Under its permission model, Node could not read the hooks.
    unhook
elif [[ ${NODE_OPTIONS-} != *"$hooks/preload.cjs"* ]]; then
    export NODE_OPTIONS="--require \"$hooks/preload.cjs\"${NODE_OPTIONS:+ $NODE_OPTIONS}"
fi
exec "$program" "$@"
