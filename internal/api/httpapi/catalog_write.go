package httpapi

import (
	"cmp"
	"net/url"
	"strings"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

var _ = register(
	route{"PUT /v1/catalog/register", byServers, catalogRegister},
	route{"PUT /v1/catalog/deregister", byServers, catalogDeregister},
)

type catalogRegistration struct {
	bodyScope
	Datacenter      string
	ID              string
	Node            string
	Address         string
	TaggedAddresses map[string]string
	NodeMeta        map[string]string
	Meta            map[string]string // the name of NodeMeta in a node that was read
	Locality        model.Locality
	SkipNodeUpdate  bool
	Service         *scopedService
	Check           *catalogCheck
	Checks          []catalogCheck
}

// scopedService is a service as it is written to the catalog.
type scopedService struct {
	bodyScope
	agentService
}

func catalogRegister(r *request) (any, error) {
	var body catalogRegistration
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	registration, err := body.record()
	if err != nil {
		return nil, err
	}
	r.defaultDatacenter(body.Datacenter)
	_, err = call(r, op.Register, registration)
	return true, err
}

func (c catalogRegistration) record() (state.Registration, error) {
	if c.NodeMeta == nil {
		c.NodeMeta = c.Meta
	}
	node := catalogNode{
		ID: c.ID, Node: c.Node, Address: c.Address, TaggedAddresses: c.TaggedAddresses, Meta: c.NodeMeta, Locality: c.Locality,
	}
	registration := state.Registration{Node: *node.record(), SkipNodeUpdate: c.SkipNodeUpdate}
	var err error
	switch {
	case c.Node == "":
		err = errNoNode
	case c.Address == "" && !c.SkipNodeUpdate:
		err = model.ErrInvalid.Errorf("Must provide address if SkipNodeUpdate is not set")
	case c.Service != nil:
		registration.Service, err = c.Service.record(), c.Service.validateScope()
	}
	if c.Check != nil {
		c.Checks = append(c.Checks, *c.Check)
	}
	for _, check := range c.Checks {
		if check.Node != "" && !strings.EqualFold(check.Node, c.Node) {
			err = cmp.Or(err, model.ErrInvalid.Errorf("check node %q does not match node %q", check.Node, c.Node))
		}
		registration.Checks, err = append(registration.Checks, check.record()), cmp.Or(err, check.validateScope())
	}
	return registration, err
}

var errNoNode = model.ErrInvalid.Errorf("Must provide node")

type catalogDeregistration struct {
	bodyScope
	state.Deregistration
	Datacenter string
}

func catalogDeregister(r *request) (any, error) {
	var body catalogDeregistration
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.Node == "" {
		return nil, errNoNode
	}
	r.defaultDatacenter(body.Datacenter)
	_, err := call(r, op.Deregister, body.Deregistration)
	return true, err
}

// defaultDatacenter sends the request to the datacenter that its body names,
// unless a parameter names one.
func (r *request) defaultDatacenter(name string) {
	if r.query == nil {
		r.query = url.Values{}
	}
	r.query.Set("dc", cmp.Or(r.query.Get("dc"), r.query.Get("datacenter"), name))
}
