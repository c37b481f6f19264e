# Copy this to .github/workflows/, and set the variables FOIL_SOURCE and FOIL_REVISION in the repository's settings.
#
# This runs the pull request's code, so keep it on pull_request, and give it no secret.
name: Prove

on: pull_request

permissions:
  contents: read

jobs:
  proven:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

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

      - name: Prove the change
        shell: bash
        env:
          BASE: origin/${{ github.base_ref }}
        run: foil prove HEAD --base "$BASE" --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
