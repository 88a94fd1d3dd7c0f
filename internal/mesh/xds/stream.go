package xds

import (
	"errors"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"time"

	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"muster/internal/mesh/spiffe"
)

// sendOrder makes what a resource names before the resource itself.
var sendOrder = []string{clusterType, endpointsType, listenerType}

// A stream is one client's subscriptions, in the variant of xDS that sends all resources of a type at once.
type stream struct {
	conn   discovery.AggregatedDiscoveryService_StreamAggregatedResourcesServer
	source *source
	log    *slog.Logger

	subscriptions map[string]*subscription // by type
	upstreams     []string
	rollouts      map[string]*rollout // by upstream
	isServer      bool
	warned        map[string]bool
	responses     int // each one's number is its nonce
	answered      int // the latest response that the client has named in a request
}

type subscription struct {
	names  []string
	sent   map[string]*anypb.Any
	repeat bool // send them even if they have not changed
}

// setNames forgets what the client has dropped, so that it is sent again if it is wanted again.
func (s *subscription) setNames(names []string) {
	s.names = slices.Sorted(slices.Values(names))
	maps.DeleteFunc(s.sent, func(name string, _ *anypb.Any) bool {
		_, wanted := slices.BinarySearch(s.names, name)
		return !wanted
	})
}

func (s *stream) serve() error {
	defer s.source.want(s, nil)
	requests, failed := make(chan *discovery.DiscoveryRequest), make(chan error, 1)
	go func() { failed <- s.receive(requests) }()
	for {
		current := s.source.latest()
		var deadline <-chan time.Time
		if s.covers(current) {
			if err := s.send(current); err != nil {
				return err
			}
			deadline = s.nextDeadline()
		}
		if current.final {
			return status.Error(codes.PermissionDenied, "the agent refuses this service's plan")
		}
		select {
		case <-current.replaced:
		case <-deadline:
		case request := <-requests:
			if err := s.subscribe(request); err != nil {
				return err
			}
		case err := <-failed:
			return err
		}
	}
}

func (s *stream) receive(requests chan<- *discovery.DiscoveryRequest) error {
	for {
		request, err := s.conn.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case requests <- request:
		case <-s.conn.Context().Done():
			return s.conn.Context().Err()
		}
	}
}

// subscribe takes in a request. Each names all that the client wants of a type, so the latest is all that counts.
func (s *stream) subscribe(request *discovery.DiscoveryRequest) error {
	if refusal := request.GetErrorDetail(); refusal != nil {
		s.log.Error("the application refused its settings, and keeps those that it had", "type", request.TypeUrl, "error", refusal.Message)
	}
	if !slices.Contains(sendOrder, request.TypeUrl) {
		return nil
	}
	if number, err := strconv.Atoi(request.ResponseNonce); err == nil && number <= s.responses {
		s.answered = max(s.answered, number)
	}
	if s.subscriptions[request.TypeUrl] == nil {
		s.subscriptions[request.TypeUrl] = &subscription{}
	}
	s.subscriptions[request.TypeUrl].setNames(request.ResourceNames)
	if request.TypeUrl != listenerType {
		return nil
	}
	s.upstreams, s.isServer = nil, false
	for _, name := range request.ResourceNames {
		if _, isServer := serverAddress(name); isServer {
			s.isServer = true
		} else if err := spiffe.ValidateName(name); err != nil {
			s.warn("a channel's target must be xds:///SERVICE, with no port: " + err.Error())
		} else {
			s.upstreams = append(s.upstreams, name)
		}
	}
	maps.DeleteFunc(s.rollouts, func(name string, _ *rollout) bool { return !slices.Contains(s.upstreams, name) })
	if !s.source.want(s, s.upstreams) {
		s.log.Error("the application has channels to too many services", "limit", maxUpstreams)
		return status.Errorf(codes.ResourceExhausted, "an application may have channels to %d services", maxUpstreams)
	}
	return nil
}

// send sends each type whose resources have changed.
func (s *stream) send(current *snapshot) error {
	for _, typeURL := range sendOrder {
		if wanted := s.subscriptions[typeURL]; wanted != nil {
			if err := s.sendType(current, typeURL, wanted); err != nil {
				return err
			}
		}
	}
	if s.isServer {
		s.warn(current.serverWarnings...)
	}
	s.warn(current.clientWarnings...)
	return nil
}

// covers reports whether a snapshot was made for all of this stream's listeners. To a client that
// has reconnected, an answer from any other would say that what it uses has been deleted.
func (s *stream) covers(current *snapshot) bool {
	if current.resources == nil || s.subscriptions[listenerType] == nil {
		return false
	}
	return current.final || !slices.ContainsFunc(s.upstreams, func(name string) bool { return !slices.Contains(current.upstreams, name) })
}

func (s *stream) sendType(current *snapshot, typeURL string, wanted *subscription) error {
	next := map[string]*anypb.Any{}
	for _, name := range wanted.names {
		resource := current.get(typeURL, name)
		if typeURL == listenerType && slices.Contains(s.upstreams, name) {
			resource = s.clientListener(current, name)
		}
		if resource == nil && typeURL != listenerType {
			// Calls use a cluster that has left the plan until the new ones are ready. The client then stops asking for it.
			resource = wanted.sent[name]
		}
		if resource != nil {
			next[name] = resource
		}
	}
	unchanged := maps.EqualFunc(next, wanted.sent, func(a, b *anypb.Any) bool { return proto.Equal(a, b) })
	due := wanted.sent == nil || wanted.repeat
	wanted.sent, wanted.repeat = next, false
	if unchanged && !due || len(wanted.names) == 0 {
		return nil
	}
	s.responses++
	version := strconv.Itoa(s.responses)
	return s.conn.Send(&discovery.DiscoveryResponse{
		TypeUrl: typeURL, VersionInfo: version, Nonce: version, Resources: slices.Collect(maps.Values(next)),
	})
}

// warn logs each text once.
func (s *stream) warn(texts ...string) {
	const remembered = 1024
	for _, text := range texts {
		if !s.warned[text] && len(s.warned) < remembered {
			s.warned[text] = true
			s.log.Warn(text)
		}
	}
}
