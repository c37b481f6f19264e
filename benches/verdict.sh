#!/usr/bin/env bash
# Times a warm verdict on a fix with a new test, beside the bare test command and proofcheck-ai.
#
# Usage: verdict.sh FOIL CHECKOUT, with FOIL a release build and CHECKOUT a clone of un33k/python-slugify, which is only
# read. It installs nothing: `python3` must have pytest, setuptools 70.1 or later, and text-unidecode. If `proofcheck` is
# on PATH, it is timed on the same changes.
# It exits 1 if a verdict costs over 5 times the project's suite, or over 2.3 times a suite that takes 20 seconds.
set -euo pipefail
foil=$(realpath "$1") checkout=$(realpath "$2")
# shellcheck source=benches/timing.bash
source "$(dirname "$0")/timing.bash"

packages=$(python3 -c 'import os, pytest, setuptools, text_unidecode; print(os.path.dirname(pytest.__path__[0]))')
# An editable install, as `foil init` proposes it, with the dependencies lent instead of downloaded.
setup="python3 -m venv .venv && echo '$packages' > \"\$(echo .venv/lib/*/site-packages)/lent.pth\" &&
    rm -rf .venv/lib/*/site-packages/setuptools* && .venv/bin/pip install -q --no-index --no-deps --no-build-isolation -e ."
suite='python -m pytest -q test.py'

# measure NAME ROUNDS SECONDS AIM: a new repository, whose suite has one more test that takes SECONDS.
measure() {
    local name=$1 rounds=$2 seconds=$3 aim=$4 round id
    mkdir "$scratch/$name"
    cd "$scratch/$name"
    bare git clone -q "$checkout" repo
    cd repo
    bare git remote remove origin
    bare git switch -qC main
    if ((seconds)); then
        printf '\n\ndef test_slow():\n    import time\n    time.sleep(%s)\n' "$seconds" >>test.py
    fi
    printf 'test_patterns = ["test.py"]\ntest_module_patterns = ["test.py"]\n' >proofcheck.toml
    bare git add -A
    bare git commit -qm 'Prepare the benchmark'
    bare bash -c "$setup"
    bare "$foil" init --operator ada --agents rex >/dev/null
    bare "$foil" --as ada policy set setup "$setup" >/dev/null
    bare "$foil" --as ada policy set required "$suite" >/dev/null

    # The first round warms the slot. Each round's work lands, so that no run of the last round can be reused.
    for ((round = 0; round <= rounds; round++)); do
        printf '# Spell sign %s\nObjective: It is spelt out.\nAcceptance:\n- test: \140%s\140\n\nFiles: slugify/slugify.py, test.py\n' \
            "$round" "$suite" >../order.md
        id=$(bare "$foil" --json --as ada order ../order.md 2>../warned | jq -r .id)
        bare git switch -qc "fix$round" main
        bare "$foil" --as rex claim "$id" >/dev/null
        sed -i "s/^    # user-specific replacements\$/    text = text.replace('@$round@', ' sign$round ')\n&/" slugify/slugify.py
        printf '\n\ndef test_sign_%s():\n    assert slugify("a@%s@b") == "a-sign%s-b"\n' "$round" "$round" "$round" >>test.py
        bare git commit -qam "Spell sign $round"
        timed "the test command" env PATH="$PWD/.venv/bin:$PATH" bash -c "$suite"
        # With its key out of reach, the gate leaves the order for later.
        mkdir ../away && mv "$scratch"/home/teams/*/keys/gate.* ../away/
        bare "$foil" --as rex submit "$id" >/dev/null 2>&1 || (($? == 3))
        mv ../away/* "$scratch"/home/teams/*/keys/ && rmdir ../away
        timed "foil gate" "$foil" gate
        grep -q '^verified' ../said
        if command -v proofcheck >/dev/null; then
            local check=(proofcheck run --base main --no-llm --out ../card.md --json ../result.json)
            timed "proofcheck run --no-ablation" "${check[@]}" --no-ablation
            jq -e '.tests.counts.fail_to_pass == 1' ../result.json >/dev/null
            timed "proofcheck run" "${check[@]}"
        fi
        bare git switch -q main
        timed "foil land" "$foil" --as ada land "$id"
        if ((round == 0)); then
            mv "../foil gate" "../foil gate, cold slot"
            rm -f ../{"the test command","foil land"} ../proofcheck*
        fi
    done

    printf '\n| %s | ms | ÷ the test command |\n|---|---|---|\n' "$name"
    for row in "the test command" "foil gate" "foil gate, cold slot" "foil land" "proofcheck run"{" --no-ablation",}; do
        [[ ! -f ../$row ]] || awk -v name="$row" -v time="$(median "$row")" -v bare="$(median "the test command")" \
            'BEGIN { printf "| %s | %.0f | %.2f |\n", name, time / 1000, time / bare }'
    done
    ((10 * $(median "foil gate") <= aim * $(median "the test command"))) || missed=1
    rm -rf "${scratch:?}/home"
}

missed=0
measure python-slugify "${ROUNDS:-11}" 0 50
measure "with a test of 20 s" 1 "${SLOW_SECONDS:-20}" 23
exit $missed
