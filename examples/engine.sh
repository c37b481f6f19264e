#!/bin/sh
# An engine: it takes an instruction on stdin, works in the current folder, and reports on stdout.
# This one asks any text model for a shell script, and runs that. `foil run` confines it.
#
#   foil engine add local --command examples/engine.sh --env MODEL='ollama run qwen3'
set -eu

script=$({
    cat
    printf '\nThe files here are:\n'
    find . -name .git -prune -o -type f -print | head -n 200
    printf '\nAnswer with nothing but a POSIX shell script that does this, and then prints your report.\n'
} | sh -c "${MODEL:?name a command that answers a prompt on stdin}")

printf '%s\n' "$script" | sed '/^```/d' | sh -e
