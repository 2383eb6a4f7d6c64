# The kernel matrix: plan, one job a shard, merge. Require the `merge` check; it answers for all the others.
name: matrix

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      baseline: ${{ steps.baseline.outputs.cache-matched-key }}
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/setup
      # The last whole run that passed. The other jobs restore this very key, as all must split alike.
      - id: baseline
        uses: actions/cache/restore@v5
        with:
          path: kernelmatrix-baseline
          key: kernelmatrix-baseline-${{ github.run_id }}
          restore-keys: kernelmatrix-baseline-
      - id: plan
        name: Plan
        env:
          EVENT: ${{ github.event_name }}
        run: |
          options=(--target gfx90a --target gfx942 --target gfx950 --target gfx1100 --target gfx1201)
          if [[ $EVENT == pull_request ]]; then options+=(--jobs 5 --sample pairwise); else options+=(--jobs 10); fi
          if [[ -d kernelmatrix-baseline ]]; then options+=(--durations kernelmatrix-baseline); fi
          matrix=$(kernelmatrix plan --format github "${options[@]}")
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  test:
    name: ${{ matrix.name }}
    needs: plan
    # A GPU job asks for a runner that is labelled with its target.
    runs-on: ${{ matrix.device == 'gpu' && matrix.target || 'ubuntu-latest' }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      KERNELMATRIX_CACHE: ${{ github.workspace }}/.kernelmatrix-cache
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/setup
      - if: needs.plan.outputs.baseline
        uses: actions/cache/restore@v5
        with:
          path: kernelmatrix-baseline
          key: ${{ needs.plan.outputs.baseline }}
          fail-on-cache-miss: true
      # Entries are keyed by content, so an old cache is never wrong. The hash keeps it from growing for ever.
      - uses: actions/cache@v5
        with:
          path: .kernelmatrix-cache
          key: kernelmatrix-build-${{ hashFiles('kernels/**', 'emulator/**') }}-${{ matrix.name }}-${{ github.run_id }}
          restore-keys: |
            kernelmatrix-build-${{ hashFiles('kernels/**', 'emulator/**') }}-${{ matrix.name }}-
            kernelmatrix-build-${{ hashFiles('kernels/**', 'emulator/**') }}-${{ matrix.target }}-
      - name: Test
        env:
          COMMAND: ${{ matrix.command }}
        run: bash -c "$COMMAND"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.name }}
          path: ${{ matrix.out }}
          overwrite: true

  merge:
    needs: [plan, test]
    # GitHub counts a skipped check as passed, so this job runs whatever became of the others.
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/setup
      - if: needs.plan.outputs.baseline
        uses: actions/cache/restore@v5
        with:
          path: kernelmatrix-baseline
          key: ${{ needs.plan.outputs.baseline }}
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: kernelmatrix-shards
      - name: Merge
        run: |
          options=()
          if [[ -d kernelmatrix-baseline ]]; then options+=(--baseline kernelmatrix-baseline); fi
          kernelmatrix merge kernelmatrix-shards --out kernelmatrix-report "${options[@]}"
      - name: Summarise
        if: ${{ !cancelled() && hashFiles('kernelmatrix-report/summary.md') }}
        run: cat kernelmatrix-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: kernelmatrix-report
          overwrite: true
      - name: Make this run the baseline
        if: github.event_name == 'push'
        run: rm -rf kernelmatrix-baseline && mv kernelmatrix-report kernelmatrix-baseline
      - if: github.event_name == 'push'
        uses: actions/cache/save@v5
        with:
          path: kernelmatrix-baseline
          key: kernelmatrix-baseline-${{ github.run_id }}
