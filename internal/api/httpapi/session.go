package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"muster/internal/lib/loose"
	"muster/internal/model"
	"muster/internal/op"
)

var _ = register(
	route{"PUT /v1/session/create", byServers, createSession},
	route{"PUT /v1/session/destroy/", byServers, destroySession},
	route{"PUT /v1/session/renew/", byServers, renewSession},
	route{"GET /v1/session/info/", byServers, getSession},
	route{"GET /v1/session/node/", byServers, listNodeSessions},
	route{"GET /v1/session/list", byServers, listSessions},
)

type sessionCheck struct{ ID, Namespace string }

type sessionEntry struct {
	ID            string
	Name          string
	Node          string
	LockDelay     time.Duration
	Behavior      model.Behavior
	TTL           string
	NodeChecks    []string
	ServiceChecks []sessionCheck
	model.Indexes
}

func wireSessions(sessions []*model.Session) (any, error) {
	return convert(sessions, func(s *model.Session) sessionEntry {
		entry := sessionEntry{
			ID: s.ID, Name: s.Name, Node: s.Node, LockDelay: s.LockDelay, Behavior: s.Behavior, TTL: s.TTL,
			NodeChecks: list(s.NodeChecks), Indexes: s.Indexes,
		}
		for _, id := range s.ServiceChecks {
			entry.ServiceChecks = append(entry.ServiceChecks, sessionCheck{ID: id})
		}
		return entry
	}), nil
}

type sessionRequest struct {
	bodyScope
	Datacenter, DC string // some clients repeat the parameter here
	Name           string
	Node           string
	LockDelay      any
	Behavior       model.Behavior
	TTL            any       // a duration's text is kept as it was written
	Checks         *[]string // the older name of NodeChecks
	NodeChecks     *[]string
	ServiceChecks  []sessionCheck
}

func (q sessionRequest) record(ownNode string) (_ model.Session, err error) {
	session := model.Session{
		Name: q.Name, Node: cmp.Or(q.Node, ownNode), Behavior: cmp.Or(q.Behavior, model.ReleaseKeys), NodeChecks: q.nodeChecks(),
		ServiceChecks: convert(q.ServiceChecks, func(check sessionCheck) string { return check.ID }),
	}
	for _, check := range q.ServiceChecks {
		if err := (bodyScope{Namespace: check.Namespace}).validateScope(); err != nil {
			return session, err
		}
	}
	if session.LockDelay, err = lockDelay(q.LockDelay); err != nil {
		return session, model.ErrInvalid.Errorf("Request decode failed: 'LockDelay' %w", err)
	}
	switch ttl := q.TTL.(type) {
	case nil:
	case string:
		session.TTL = ttl
	default:
		d, err := loose.Duration(ttl)
		if err != nil {
			return session, model.ErrInvalid.Errorf("Session TTL '%.100v' invalid: it must be a duration such as \"30s\"", ttl)
		}
		session.TTL = fmt.Sprintf("%dns", d)
	}
	return session, nil
}

// lockDelay follows Consul, which takes a small number for seconds.
func lockDelay(given any) (time.Duration, error) {
	if given == nil {
		return model.DefaultLockDelay, nil
	}
	if number, ok := given.(json.Number); ok {
		if seconds, err := number.Float64(); err == nil && math.Abs(seconds) < 1000 {
			return time.Duration(seconds * float64(time.Second)), nil
		}
	}
	return loose.Duration(given)
}

// nodeChecks follows Consul: an empty list of either name means no checks, but
// the entries of Checks add to the default where those of NodeChecks replace it.
func (q sessionRequest) nodeChecks() []string {
	ids := []string{model.SerfCheckID}
	if q.NodeChecks != nil || q.Checks != nil && len(*q.Checks) == 0 {
		ids = orZero(q.NodeChecks)
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(ids, orZero(q.Checks)), func(id string) bool {
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}

func createSession(r *request) (any, error) {
	var body sessionRequest
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	session, err := body.record(r.api.NodeName)
	if err != nil {
		return nil, err
	}
	if named := cmp.Or(body.Datacenter, body.DC); named != "" && !strings.EqualFold(named, r.datacenter()) {
		return nil, model.ErrInvalid.Errorf("The body names the datacenter %.100q, but the request is for %q: set ?dc", named, r.datacenter())
	}
	create := op.SessionRequest{Session: session}
	if strings.EqualFold(session.Node, r.api.NodeName) && r.datacenter() == r.api.Datacenter {
		create.NodeID = r.api.LAN.Self().NodeID
	}
	id, err := call(r, op.CreateSession, create)
	return struct{ ID string }{id}, err
}

func (r *request) sessionID() (string, error) {
	id, err := r.subject("session")
	return strings.ToLower(id), err
}

func destroySession(r *request) (any, error) {
	id, err := r.sessionID()
	if err != nil {
		return nil, err
	}
	_, err = call(r, op.DestroySession, id)
	return true, err
}

func renewSession(r *request) (any, error) {
	id, err := r.sessionID()
	if err != nil {
		return nil, err
	}
	session, err := call(r, op.RenewSession, id)
	if err != nil {
		return nil, err
	}
	if session == nil {
		return nil, model.ErrNotFound.Errorf("Session id '%s' not found", id)
	}
	return wireSessions([]*model.Session{session})
}

func getSession(r *request) (any, error) {
	id, err := r.sessionID()
	if err != nil {
		return nil, err
	}
	return serveRead(r, op.GetSession, id, wireSessions)
}

func listNodeSessions(r *request) (any, error) {
	name, err := r.subject("node name")
	if err != nil {
		return nil, err
	}
	if !model.IsUUID(name) {
		return serveRead(r, op.NodeSessions, name, wireSessions)
	}
	// Sessions are listed by their node's name, which may change or go while this blocks.
	all, err := fetch(r, op.ListSessions, op.None{})
	if err != nil {
		return nil, err
	}
	found, err := lookUp(r, op.NodeDetail, op.NodeRef{ID: strings.ToLower(name)})
	if err != nil {
		return nil, err
	}
	if node := found.Value.Node; node != nil {
		name = node.Name
	}
	return wireSessions(slices.DeleteFunc(slices.Clone(all.Value), func(s *model.Session) bool { return !strings.EqualFold(s.Node, name) }))
}

func listSessions(r *request) (any, error) {
	return serveRead(r, op.ListSessions, op.None{}, wireSessions)
}
