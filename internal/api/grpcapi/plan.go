package grpcapi

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"muster/internal/mesh/plan"
)

// The plan method carries one route of the HTTP API, for a proxy that can reach only a gRPC port.
// Its request is the route's query string. Its header has the HTTP status, and its messages are the body.
const (
	planMethod = "/muster.mesh.Plans/Follow"
	statusKey  = "x-http-status"
	// pieceSize keeps a large plan below the size that a gRPC client accepts.
	pieceSize = 32 << 10
)

var planStream = grpc.StreamDesc{
	StreamName: "Follow", ServerStreams: true,
	Handler: func(s any, stream grpc.ServerStream) error { return s.(*Server).followPlan(stream) },
}

var _ = register(func(s *Server) {
	s.grpc.RegisterService(&grpc.ServiceDesc{ServiceName: "muster.mesh.Plans", HandlerType: (*any)(nil), Streams: []grpc.StreamDesc{planStream}}, s)
}, map[string]method{
	planMethod: {stream: true}, // the HTTP API blocks and audits it
})

func (s *Server) followPlan(stream grpc.ServerStream) error {
	var query wrapperspb.StringValue
	if err := stream.RecvMsg(&query); err != nil {
		return err
	}
	c := callOf(stream.Context())
	request := &http.Request{
		Method: http.MethodGet, URL: &url.URL{Path: plan.Path, RawQuery: query.Value}, Body: http.NoBody, RemoteAddr: c.remoteAddr(),
		Header: http.Header{"X-Consul-Token": {c.token}, "User-Agent": {c.userAgent}},
	}
	response := &streamedResponse{stream: stream, header: http.Header{}}
	s.HTTP.ServeHTTP(response, request.WithContext(stream.Context()))
	response.Flush()
	return response.err
}

// A streamedResponse is an http.ResponseWriter that writes to a stream.
type streamedResponse struct {
	stream  grpc.ServerStream
	header  http.Header
	started bool
	err     error
}

func (r *streamedResponse) Header() http.Header { return r.header }

func (r *streamedResponse) WriteHeader(status int) {
	if !r.started {
		r.started = true
		r.err = r.stream.SendHeader(metadata.Pairs(statusKey, strconv.Itoa(status)))
	}
}

func (r *streamedResponse) Write(p []byte) (n int, _ error) {
	r.WriteHeader(http.StatusOK)
	for piece := range slices.Chunk(p, pieceSize) {
		if r.err == nil {
			r.err = r.stream.SendMsg(wrapperspb.Bytes(piece))
		}
		if r.err != nil {
			break
		}
		n += len(piece)
	}
	return n, r.err
}

// Flush has only the header to send, since each write is sent at once.
func (r *streamedResponse) Flush() { r.WriteHeader(http.StatusOK) }
