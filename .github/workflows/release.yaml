name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  vulnerabilities:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
      - run: go run golang.org/x/vuln/cmd/govulncheck@v1.11.0 ./cmd/...

  publish:
    needs: [test, vulnerabilities]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
      # These two are for keyless signatures and provenance.
      id-token: write
      attestations: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Check that the tag is the chart's appVersion
        run: |
          grep -Fx "appVersion: $GITHUB_REF_NAME" <(tr -d '"' < charts/podsweep/Chart.yaml)
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_ENV"
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          check-latest: true
          # Other runs can write to the cache.
          cache: false
      - uses: azure/setup-helm@v4
        with:
          version: v4.2.0
      - uses: sigstore/cosign-installer@v4.0.0
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}

      - name: Build the archives and the chart
        run: |
          make dist HOMEPAGE="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          cosign sign-blob --yes --bundle dist/checksums.txt.sigstore.json dist/checksums.txt
      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: dist/checksums.txt

      - id: image
        uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          build-args: VERSION=${{ github.ref_name }}
          tags: ${{ env.REGISTRY }}/podsweep:${{ github.ref_name }}
          sbom: true
          push: true
      - name: Sign the image
        env:
          DIGEST: ${{ steps.image.outputs.digest }}
        run: cosign sign --yes "$REGISTRY/podsweep@$DIGEST"
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ env.REGISTRY }}/podsweep
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true

      - name: Push and sign the chart
        run: |
          helm push dist/podsweep-*.tgz "oci://$REGISTRY/charts" > pushed 2>&1 || { cat pushed; exit 1; }
          cosign sign --yes "$REGISTRY/charts/podsweep@$(sed -n 's/^Digest: //p' pushed)"
      - name: Publish the release
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
