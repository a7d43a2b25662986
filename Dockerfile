FROM golang:1.26.8-trixie AS build
# The embedded ClickHouse is published as an npm package.
RUN apt-get update && apt-get install -y --no-install-recommends npm
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache \
    CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/commitaudit ./cmd/commitaudit
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache \
    CGO_ENABLED=0 go run -trimpath ./release/bundle "$(go env GOOS)/$(go env GOARCH)" /out
RUN cp LICENSE NOTICE /out/

# The engine needs glibc.
FROM debian:13.5-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/commitaudit commitaudit
COPY --from=build /out/ /opt/commitaudit/
ENV PATH=/opt/commitaudit:$PATH
# The default store lies in the home folder.
USER 10001:10001
WORKDIR /var/lib/commitaudit
EXPOSE 4317 4318 4380
HEALTHCHECK --interval=5s --timeout=5s --start-period=2m CMD ["curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:4380/readyz"]
ENTRYPOINT ["commitaudit"]
# On these addresses serve starts only with tokens, or with --open.
CMD ["serve", "--otlp-grpc=0.0.0.0:4317", "--otlp-http=0.0.0.0:4318", "--http=0.0.0.0:4380"]
