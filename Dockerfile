# Any image with Go, a shell and CA certificates will do.
ARG BUILDER=docker.io/library/golang:1.26

# Go cross-compiles, so the builder needs no emulation.
FROM --platform=$BUILDPLATFORM $BUILDER AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH \
    go build -trimpath -buildvcs=false -ldflags "-s -w -X main.releaseVersion=$VERSION" -o /podsweep ./cmd/podsweep

FROM scratch
ARG VERSION
LABEL org.opencontainers.image.title=podsweep \
      org.opencontainers.image.version=$VERSION \
      org.opencontainers.image.licenses=Apache-2.0
# For a kubeconfig or a proxy with a publicly trusted certificate.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /podsweep /src/LICENSE /
# A number, since the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
ENTRYPOINT ["/podsweep"]
