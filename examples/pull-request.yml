# Copy this to .github/workflows/, and set the variables FOIL_SOURCE, FOIL_REVISION and FOIL_ROOT in the
# repository's settings.
#
# pull_request_target runs the base branch's copy of this file, so a pull request cannot edit its own check.
# Its commits are fetched and read, and never checked out or run. Do not add --rerun here.
name: Counterfoil

on: pull_request_target

permissions:
  contents: read

jobs:
  verified:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0

      - uses: actions/cache@v4
        id: cache
        with:
          path: ~/.cargo/bin/foil
          key: foil-${{ runner.os }}-${{ vars.FOIL_REVISION }}

      - name: Install foil
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          SOURCE: ${{ vars.FOIL_SOURCE }}
          REVISION: ${{ vars.FOIL_REVISION }}
        run: cargo install --locked --git "${SOURCE:?}" --rev "${REVISION:?}" counterfoil

      # The head, and not the merge commit that GitHub makes: the gate has judged only the head.
      - name: Verify the head
        shell: bash
        env:
          HEAD: ${{ github.event.pull_request.head.sha }}
          BASE: origin/${{ github.event.pull_request.base.ref }}
          NUMBER: ${{ github.event.pull_request.number }}
          ROOT: ${{ vars.FOIL_ROOT }}
        run: |
          git fetch --quiet origin "refs/pull/$NUMBER/head"
          foil verify --commit "$HEAD" --base "$BASE" --remote origin --root "$ROOT" | tee -a "$GITHUB_STEP_SUMMARY"
