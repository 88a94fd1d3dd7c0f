package peering

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/server/authority"
	"muster/internal/state"
)

// A side is one cluster's leader.
type side struct {
	*Manager
	t         *testing.T
	authority *authority.Authority
}

func apply[A, R any](s *side, command state.Command[A, R], arg A) {
	s.t.Helper()
	_, err := command.Submit(s.t.Context(), s.Proposer, arg)
	require.NoError(s.t, err)
}

// newSide returns a side that has its authority, and neither listens nor runs links.
func newSide(t *testing.T) *side {
	store := state.NewStore()
	proposer, logger := &state.Direct{Store: store, Now: time.Now()}, testutil.Logger(t)
	a := authority.New(authority.Options{
		Store: store, Proposer: proposer, Logger: logger, Datacenter: "dc1", Files: model.CAConfig{Provider: "consul", Settings: "{}", FromFiles: true},
	})
	s := &side{t: t, authority: a, Manager: New(Options{Datacenter: "dc1", Store: store, Proposer: proposer, Logger: logger, Sign: a.SignPeering})}
	s.SignForGateways = a.SignForGateways
	apply(s, state.RaiseLevel, 2)
	s.background(a.Run)
	testutil.Eventually(t, func() error {
		if store.Snapshot().MeshCA() == nil {
			return errors.New("no authority")
		}
		return nil
	})
	return s
}

func (s *side) background(work func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { work(s.t.Context()) })
	s.t.Cleanup(running.Wait)
}

// lead has the side listen and run its links. It returns the connections that are not peers'.
func (s *side) lead() net.Listener {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(s.t, err)
	s.Servers = func() []string { return []string{port.Addr().String()} }
	s.background(s.Run)
	others := s.Share(port, testutil.Patience, s.ServeRelayed)
	s.t.Cleanup(func() { others.Close() })
	return others
}

func (s *side) export(peer string, services ...string) {
	rules := make([]string, len(services))
	for i, name := range services {
		rules[i] = fmt.Sprintf(`{"Name": %q, "Consumers": [{"Peer": %q}]}`, name, peer)
	}
	record, err := entry.DecodeRecord(fmt.Appendf(nil, `{"Kind": "exported-services", "Name": "default", "Services": [%s]}`, strings.Join(rules, ",")))
	require.NoError(s.t, err)
	apply(s, state.SetEntry, state.EntryWrite{Record: *record})
}

func (s *side) register(node, service string, status model.Status, output string) {
	instance := model.Service{Name: service, Port: 80}
	instance.SetDefaults()
	apply(s, state.Register, state.Registration{
		Node: model.Node{Name: node, Address: "192.0.2.1"}, Service: &instance,
		Checks: []*model.Check{{ID: instance.ID, Name: "alive", ServiceID: instance.ID, Status: status, Output: output}},
	})
}
