package httpapi

import (
	"cmp"
	"net/http"
	"net/textproto"
	"strings"
	"time"

	"muster/internal/acl"
	"muster/internal/mesh/explain"
	"muster/internal/mesh/intention"
	"muster/internal/model"
)

// maxExplainedBytes bounds the request that is asked about, which every route and permission is tried on.
const maxExplainedBytes = 16 << 10

var _ = register(route{"GET /v1/connect/explain", byHandler, explainConnection})

func explainConnection(r *request) (any, error) {
	if len(r.URL.RawQuery) > maxExplainedBytes {
		return nil, model.ErrInvalid.Errorf("The parameters have %d bytes, and the limit is %d", len(r.URL.RawQuery), maxExplainedBytes)
	}
	source, err := r.explainedEnd("source")
	if err != nil {
		return nil, err
	}
	destination, err := r.explainedEnd("destination")
	if err != nil {
		return nil, err
	}
	if source.Peer != "" && destination.Peer != "" {
		return nil, model.ErrInvalid.Errorf("The source or the destination must be a service of this cluster")
	}
	q := explain.Question{
		Source: source.Name, SourcePeer: source.Peer, Destination: destination.Name, DestinationPeer: destination.Peer,
		Datacenter: r.datacenter(), Now: time.Now(),
	}
	if q.Request, err = r.explainedRequest(q.Destination); err != nil {
		return nil, err
	}
	world, err := newExplainWorld(r)
	if err != nil {
		return nil, err
	}
	report, err := explain.Explain(world, q)
	return report, cmp.Or(err, world.failure)
}

// explainedEnd reads the service at one end of the path, which the caller must be allowed to read
// unless it is a peer's.
func (r *request) explainedEnd(param string) (end intention.Source, err error) {
	if len(r.query[param]) != 1 {
		return end, model.ErrInvalid.Errorf("required query parameter '%s' not set, or set more than once", param)
	}
	end, err = intention.ParseSource(r.query.Get(param))
	switch {
	case err != nil:
		return end, err
	case end.Name == intention.Wildcard:
		return end, model.ErrInvalid.Errorf("The source and the destination must each be one service")
	case end.Peer != "":
		return end, model.ValidatePeerName(end.Peer)
	}
	return end, r.rights.Require(acl.Service, end.Name, acl.Read)
}

// explainedRequest returns the request that the parameters describe, or nil if they describe none.
func (r *request) explainedRequest(host string) (*explain.Request, error) {
	if !r.flag("path") && !r.flag("method") && !r.flag("header") {
		return nil, nil
	}
	asked := &explain.Request{Method: strings.ToUpper(cmp.Or(r.query.Get("method"), http.MethodGet)), Header: textproto.MIMEHeader{}}
	asked.Path, asked.Query, _ = strings.Cut(cmp.Or(r.query.Get("path"), "/"), "?")
	if !strings.HasPrefix(asked.Path, "/") {
		return nil, model.ErrInvalid.Errorf("Invalid path: %.64q does not start with /", asked.Path)
	}
	for _, line := range r.query["header"] {
		name, value, found := strings.Cut(line, ":")
		if !found || strings.TrimSpace(name) == "" {
			return nil, model.ErrInvalid.Errorf("Invalid header: %.64q is not NAME: VALUE", line)
		}
		asked.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	if asked.Header.Get("Host") == "" {
		asked.Header.Set("Host", host)
	}
	return asked, nil
}
