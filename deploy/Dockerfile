# From the repository's root: docker build -f deploy/Dockerfile -t salar .
FROM --platform=$BUILDPLATFORM golang:1.26.8-alpine AS build
ARG TARGETOS TARGETARCH VERSION
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/salar ./cmd/salar

# Alpine brings the authorities' certificates, and wget for the health check.
FROM alpine:3.22
RUN addgroup -g 9470 salar && adduser -D -H -u 9470 -G salar salar \
    && install -d -m 0700 -o salar -g salar /var/lib/salar
COPY --from=build /out/salar /usr/local/bin/salar
USER 9470:9470
# On these addresses the server starts only with tokens, or with --no-auth.
ENV SALAR_LISTEN=:9470
ENV SALAR_GRPC_LISTEN=:9471
ENV SALAR_DATA=/var/lib/salar
VOLUME /var/lib/salar
EXPOSE 9470 9471
HEALTHCHECK --interval=10s --start-period=10m CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:9470/-/ready"]
ENTRYPOINT ["salar"]
CMD ["serve"]
