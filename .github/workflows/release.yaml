name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  version:
    runs-on: ubuntu-24.04
    outputs:
      number: ${{ steps.names.outputs.number }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the crate's version
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Check that the changelog has this version
        run: grep -Fx "## ${GITHUB_REF_NAME#v}" CHANGELOG.md
      - id: names
        run: |
          echo "number=${GITHUB_REF_NAME#v}" >> "$GITHUB_OUTPUT"
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"

  build:
    needs: [ci, version]
    strategy:
      matrix:
        include:
          - {platform: linux-amd64, runner: ubuntu-24.04}
          - {platform: linux-arm64, runner: ubuntu-24.04-arm}
          - {platform: darwin-arm64, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      PLATFORM: ${{ matrix.platform }}
      IMAGE: ${{ needs.version.outputs.image }}:${{ needs.version.outputs.number }}-${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build and push the image, and take its binary
        if: runner.os == 'Linux'
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker build --tag "$IMAGE" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker cp "$(docker create "$IMAGE"):/usr/local/bin/argo-wait" argo-wait
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker push "$IMAGE"
      - name: Build the binary
        if: runner.os != 'Linux'
        run: cargo build --profile dist --locked --package argo-wait && cp target/dist/argo-wait .
      - run: ./argo-wait --version && tar -czf "argo-wait-$PLATFORM.tar.gz" argo-wait LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: argo-wait-*.tar.gz

  publish:
    needs: [version, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.version.outputs.number }}
      IMAGE: ${{ needs.version.outputs.image }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Publish the image
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-linux-{amd64,arm64}
      - name: Publish the chart
        run: |
          sed -i -e "s|repository: argo-wait$|repository: $IMAGE|" -e "s|# Where you pushed the image.*|# The image.|" charts/argo-wait/{values,files/defaults}.yaml
          helm package charts/argo-wait --destination dist
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm push "dist/argo-wait-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Publish the release
        run: |
          sed "s|image: \"argo-wait:|image: \"$IMAGE:|" deploy/{namespace,argo-wait}.yaml > dist/install.yaml
          cp crds/applicationwaits.yaml dist/crd.yaml
          (cd dist && sha256sum -- * > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
