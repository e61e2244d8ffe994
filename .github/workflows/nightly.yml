name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night is compared with the one before, so they must not overlap.
concurrency:
  group: nightly-${{ github.ref }}

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: scripts/ci/set-up-runner
      - run: cargo build --release --locked
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: binary-${{ matrix.runner }}
          path: target/release/matrix
          if-no-files-found: error
          retention-days: 3

  shard:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        engine: [embedded, docker]
        shard: [1, 2, 3, 4]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    env:
      MATRIX_BINARY: bin/matrix
      ENGINE: ${{ matrix.engine }}
      SHARD: ${{ matrix.shard }}/4
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: binary-${{ matrix.runner }}
          path: bin
      - run: chmod +x "$MATRIX_BINARY"
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          init-shell: none
      - run: scripts/ci/set-up-runner
      - run: scripts/ci/check-sandbox "$ENGINE"
      - run: scripts/ci/run-shard shards "$ENGINE" "$SHARD" --competitor all --repeat 3
        env:
          MATRIX_REVIEW_KEY: ${{ secrets.MATRIX_REVIEW_KEY }}
      - name: Keep the shard
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: shard-${{ matrix.engine }}-${{ matrix.runner }}-${{ matrix.shard }}
          path: shards
          overwrite: true
          retention-days: 14

  # Once the shards are merged the steps go on, so a regression fails the job and is still published.
  report:
    needs: [build, shard]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read # the last night's results
    outputs:
      site: ${{ steps.upload-site.outcome }}
    env:
      MATRIX_BINARY: bin/matrix
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: binary-ubuntu-24.04
          path: bin
      - run: chmod +x "$MATRIX_BINARY"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: shard-*
          merge-multiple: true
          path: shards
      - id: merge
        run: scripts/ci/merge-shards shards night x86_64 aarch64
        env:
          MATRIX_REVIEW_KEY: ${{ secrets.MATRIX_REVIEW_KEY }}
      - id: fetch
        run: scripts/ci/fetch-last-night last "$GITHUB_REF_NAME"
        env:
          GH_TOKEN: ${{ github.token }}
      # From here on, only what is in `public` is shown.
      - id: history
        run: scripts/ci/keep-history last night public
        if: ${{ !cancelled() && steps.merge.outcome == 'success' }}
      - run: scripts/ci/compare-nights last public
        if: ${{ !cancelled() && steps.merge.outcome == 'success' }}
      # Not if the last night could not be fetched: the next one would miss tonight's regressions.
      - name: Keep the results for the next night
        if: ${{ !cancelled() && steps.fetch.outcome == 'success' }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: results
          path: public
          if-no-files-found: error
          overwrite: true
      - id: site
        run: scripts/ci/build-site last public site
        if: ${{ !cancelled() && steps.merge.outcome == 'success' }}
      # A seal holds every column, so a night with one that is held back has none.
      - run: scripts/ci/seal-night night site
        if: ${{ !cancelled() && steps.history.outcome == 'success' }}
        env:
          MATRIX_SEAL_KEY: ${{ secrets.MATRIX_SEAL_KEY }}
      - id: upload-site
        if: ${{ !cancelled() && steps.site.outcome == 'success' }}
        uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          path: site
          retention-days: 30

  publish:
    needs: report
    if: ${{ !cancelled() && needs.report.outputs.site == 'success' && github.ref == 'refs/heads/main' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      pages: write # the deployment
      id-token: write # proves to Pages where it came from
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0

  check:
    strategy:
      fail-fast: false
      matrix:
        script: [audit, check-arm64, check-install]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      SCRIPT: ${{ matrix.script }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: scripts/ci/set-up-runner
      - run: scripts/"$SCRIPT"
