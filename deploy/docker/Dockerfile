# From the top of the repository: docker build -f deploy/docker/Dockerfile -t dunlin .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=unreleased
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /dunlin ./cmd/dunlin

FROM alpine:3.22
# A new volume takes the owner of the folder that it is mounted on.
RUN addgroup -g 10001 dunlin \
    && adduser -D -H -u 10001 -G dunlin dunlin \
    && install -d -m 700 -o dunlin -g dunlin /var/lib/dunlin /var/lib/dunlin-ledger
COPY --from=build /dunlin /usr/local/bin/dunlin
COPY LICENSE /usr/share/doc/dunlin/
USER 10001:10001
# The data folder is below the volume's top, so the ledger beside it is on the volume too.
VOLUME /var/lib/dunlin
WORKDIR /var/lib/dunlin
ENV DUNLIN_DATA=/var/lib/dunlin/data
ENV DUNLIN_OPS_LISTEN=127.0.0.1:7422
EXPOSE 7420/tcp 7420/udp
HEALTHCHECK --interval=10s --start-period=1m CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:7422/readyz"]
ENTRYPOINT ["dunlin"]
CMD ["serve", "--listen=0.0.0.0:7420"]
