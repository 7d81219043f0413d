# A tag such as v0.1.0 builds the binaries and the packages, and attaches them to a draft release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the version
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup update stable && cargo test --locked --workspace

  binaries:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-14, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      # On Linux this builds against an old C library, so that the binary runs on old systems too.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: 2_28
          args: --release --manifest-path crates/runfacts/Cargo.toml --out dist
      - name: Take the binary out of the wheel, try it, and pack it
        env:
          TARGET: ${{ matrix.target }}
        run: |
          unzip -j dist/*.whl '*/scripts/runfacts' -d unpacked
          chmod +x unpacked/runfacts
          unpacked/runfacts --version
          cp LICENSE unpacked
          mkdir packages
          cp dist/*.whl packages
          tar -czf "packages/runfacts-$GITHUB_REF_NAME-$TARGET.tar.gz" -C unpacked runfacts LICENSE
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.target }}", path: packages }

  sdks:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build --outdir packages sdk/python
      - run: npm ci && npm run build && npm pack --pack-destination ../../packages
        working-directory: sdk/typescript
      - run: rustup update stable && cargo package --locked --package runfacts-sdk && cp target/package/*.crate packages
      - uses: actions/upload-artifact@v4
        with: { name: sdks, path: packages }

  draft:
    needs: [test, binaries, sdks]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { merge-multiple: true }
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sums=$(sha256sum -- *)
          echo "$sums" > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." -- *
