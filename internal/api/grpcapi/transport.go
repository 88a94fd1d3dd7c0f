package grpcapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"muster/internal/mesh/plan"
)

// An address says where an agent's gRPC port is.
type address struct {
	network, target string // as net.Dial takes them
	secure          bool
}

// parseAddress reads HOST:PORT with an optional http:// or https://, or unix://PATH.
func parseAddress(text string) (address, error) {
	scheme, rest, found := strings.Cut(text, "://")
	if !found {
		scheme, rest = "http", text
	}
	if scheme == "unix" && rest != "" {
		return address{network: "unix", target: rest}, nil
	}
	rest = strings.TrimSuffix(rest, "/")
	if _, _, err := net.SplitHostPort(rest); err != nil || scheme != "http" && scheme != "https" {
		return address{}, fmt.Errorf("%q is not a gRPC address: write HOST:PORT, https://HOST:PORT or unix://PATH", text)
	}
	return address{network: "tcp", target: rest, secure: scheme == "https"}, nil
}

// Transport is an http.RoundTripper that fetches a proxy's plan from a gRPC port. It ignores
// the URL's host, and serves no other route.
type Transport struct {
	address     address
	credentials credentials.TransportCredentials
}

// NewTransport returns a Transport to HOST:PORT, https://HOST:PORT or unix://PATH. It uses TLS if secure
// is not nil, or if the address asks for it.
func NewTransport(text string, secure *tls.Config) (*Transport, error) {
	parsed, err := parseAddress(text)
	if err != nil {
		return nil, err
	}
	if secure == nil && !parsed.secure {
		return &Transport{parsed, insecure.NewCredentials()}, nil
	}
	return &Transport{parsed, credentials.NewTLS(secure)}, nil
}

// RoundTrip makes a connection for each request, so that only its caller decides when to try again.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet || request.URL.Path != plan.Path {
		return nil, fmt.Errorf("%s %s needs the agent's HTTP address: the gRPC port serves only plans", request.Method, request.URL.Path)
	}
	host := t.address.target
	if t.address.network == "unix" {
		host = "localhost" // the name that a certificate must have
	}
	conn, err := grpc.NewClient("passthrough:///"+host, grpc.WithTransportCredentials(t.credentials), grpc.WithUserAgent("muster-proxy"),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, t.address.network, t.address.target)
		}))
	if err != nil {
		return nil, err
	}
	body := &streamedBody{conn: conn}
	status, err := body.open(request)
	if err != nil {
		body.Close()
		return nil, err
	}
	return &http.Response{
		StatusCode: status, Status: fmt.Sprint(status, " ", http.StatusText(status)),
		Header: http.Header{}, Body: body, ContentLength: -1, Request: request,
	}, nil
}

// A streamedBody reads the messages of the plan method as one text.
type streamedBody struct {
	conn   *grpc.ClientConn
	stream grpc.ClientStream
	unread []byte
}

// open makes the call, and returns the HTTP status of its answer.
func (b *streamedBody) open(request *http.Request) (status int, err error) {
	ctx := metadata.AppendToOutgoingContext(request.Context(), tokenKey, request.Header.Get("X-Consul-Token"))
	if b.stream, err = b.conn.NewStream(ctx, &planStream, planMethod); err != nil {
		return 0, err
	}
	// If any of these fail, the next read has the cause.
	_ = b.stream.SendMsg(wrapperspb.String(request.URL.RawQuery))
	_ = b.stream.CloseSend()
	header, _ := b.stream.Header()
	if status, err = strconv.Atoi(cmp.Or(header.Get(statusKey)...)); err != nil {
		return 0, cmp.Or(b.stream.RecvMsg(new(wrapperspb.BytesValue)), errors.New("the answer has no status"))
	}
	return status, nil
}

func (b *streamedBody) Read(p []byte) (int, error) {
	for len(b.unread) == 0 {
		var piece wrapperspb.BytesValue
		if err := b.stream.RecvMsg(&piece); err != nil {
			return 0, err
		}
		b.unread = piece.Value
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

func (b *streamedBody) Close() error { return b.conn.Close() }
