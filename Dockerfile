FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -pgo=packaging/release.pgo -tags cloud -ldflags '-s -w' -o /muster ./cmd/muster
RUN packaging/licenses cloud >/THIRD_PARTY_LICENSES.txt

FROM debian:stable-slim
# tini reaps what script checks leave behind; curl is what most of them call.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --user-group muster \
 && install -d -o muster -g muster /consul/data /consul/config
COPY --from=build /muster /usr/bin/muster
COPY --from=build /THIRD_PARTY_LICENSES.txt /usr/share/licenses/muster/
COPY packaging/entrypoint /usr/bin/muster-entrypoint
RUN ln -s muster /usr/bin/consul
VOLUME /consul/data
EXPOSE 8300 8301 8301/udp 8302 8302/udp 8500 8600 8600/udp
ENTRYPOINT ["tini", "--", "muster-entrypoint"]
CMD ["agent", "-dev", "-client", "0.0.0.0"]
