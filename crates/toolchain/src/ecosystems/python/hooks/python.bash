# shellcheck shell=bash disable=SC2154
drop PYTHONPATH "$hooks"
export PYTHONPATH=$hooks${PYTHONPATH:+:$PYTHONPATH}
exec "$program" "$@"
