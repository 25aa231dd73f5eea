# For your own repository: copy this to .github/workflows/, and put your scenario files in scenarios/.
name: unkind
on: [push, pull_request]
env:
  UNKIND_REPOSITORY: ${{ vars.UNKIND_REPOSITORY }}
jobs:
  build:
    runs-on: ubuntu-latest # which has Docker, kind and rustup
    steps:
      - run: rustup toolchain install 1.100 --profile minimal
      - run: cargo +1.100 install --locked --root . --git "$UNKIND_REPOSITORY" unkind-cli
      - uses: actions/upload-artifact@v7
        with: {name: unkind, path: bin/unkind}
  scenarios:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with: {name: unkind}
      - run: sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288
      # To balance the shards, commit a report.json and add `--durations PATH`.
      - run: chmod +x unkind && ./unkind run scenarios/ --shard ${{ matrix.shard }}/${{ strategy.job-total }} --out results
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: results
  report:
    needs: scenarios
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v8
      - run: chmod +x unkind/unkind && unkind/unkind report shard-* --out results
      - if: always()
        run: cat results/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v7
        with: {name: results, path: results}
