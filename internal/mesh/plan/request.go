package plan

import (
	"encoding/json"
	"net/url"

	"muster/internal/model"
)

// Path is the agent's route that streams a plan, as one Update in JSON on each line.
const Path = "/v1/agent/connect/plan"

// Request says whose plan is wanted. It sets one of ProxyID, SidecarFor, Gateway and Definition.
type Request struct {
	// ProxyID is the service ID of a proxy or gateway on the agent.
	ProxyID string
	// SidecarFor is the service ID of an application that has one sidecar on the agent.
	SidecarFor string
	// Gateway picks the agent's one gateway of this kind, or its one with the name Service.
	Gateway Kind
	Service string
	// Definition describes a proxy that is not registered.
	Definition *Definition
}

// Definition describes a sidecar that is not registered, or a program that needs no proxy.
type Definition struct {
	Service string
	// Listen is the host and port for mesh traffic, if it takes any. LocalAddress is the
	// application's.
	Listen       string     `json:",omitzero"`
	LocalAddress string     `json:",omitzero"`
	Upstreams    []Upstream `json:",omitzero"`
}

// Upstream is a service that a Definition calls.
type Upstream struct {
	Name string
	// Type is "prepared_query" if Name is a query's.
	Type string `json:",omitzero"`
	// Address is the host and port to listen on. Without one the upstream's listener has no
	// socket, and its key is "upstream:" and the name.
	Address string `json:",omitzero"`
}

// Query returns the request as the parameters of Path.
func (r Request) Query() url.Values {
	query := url.Values{}
	set := func(name, value string) {
		if value != "" {
			query.Set(name, value)
		}
	}
	set("proxy-id", r.ProxyID)
	set("sidecar-for", r.SidecarFor)
	set("gateway", string(r.Gateway))
	set("service", r.Service)
	if r.Definition != nil {
		text, _ := json.Marshal(r.Definition) // it holds only strings
		set("definition", string(text))
	}
	return query
}

// ParseRequest is the reverse of Query. It fails with model.ErrInvalid.
func ParseRequest(query url.Values) (Request, error) {
	r := Request{
		ProxyID: query.Get("proxy-id"), SidecarFor: query.Get("sidecar-for"),
		Gateway: Kind(query.Get("gateway")), Service: query.Get("service"),
	}
	if text := query.Get("definition"); text != "" {
		if err := json.Unmarshal([]byte(text), &r.Definition); err != nil {
			return r, model.ErrInvalid.Errorf("Invalid definition: %w", err)
		}
	}
	given := 0
	for _, isSet := range []bool{r.ProxyID != "", r.SidecarFor != "", r.Gateway != "", r.Definition != nil} {
		if isSet {
			given++
		}
	}
	if given != 1 {
		return r, model.ErrInvalid.Errorf("Name the proxy with exactly one of proxy-id, sidecar-for, gateway and definition")
	}
	return r, nil
}
