package cli

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/pace"
)

const sessionTTL = 15 * time.Second

// liveSession is a session that is renewed until ctx ends, which it does once
// the session can no longer be counted on.
type liveSession struct {
	client *api.Session
	id     string
	ctx    context.Context
	cancel context.CancelFunc

	expires atomic.Pointer[time.Time] // a TTL after the last confirmed renewal was asked for
	renewed chan struct{}             // signalled when expires moves
}

// remaining returns how much longer the session can be counted on without a renewal.
func (s *liveSession) remaining() time.Duration { return time.Until(*s.expires.Load()) }

func (s *liveSession) confirm(asked time.Time) {
	s.expires.Store(new(asked.Add(sessionTTL)))
	pace.Nudge(s.renewed)
}

func (c *call) startSession(entry api.SessionEntry) (_ *liveSession, err error) {
	if entry.Node, err = c.sessionNode(); err != nil {
		return nil, err
	}
	entry.TTL = sessionTTL.String()
	s := &liveSession{client: c.client.Session(), renewed: make(chan struct{}, 1)}
	asked := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), sessionTTL)
	defer cancel()
	create := s.client.Create
	if entry.NodeChecks != nil { // Create would leave an empty list out, and get the default check
		create = s.client.CreateNoChecks
	}
	if s.id, _, err = create(&entry, new(api.WriteOptions).WithContext(ctx)); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.confirm(asked)
	go s.renew()
	return s, nil
}

// sessionNode returns the node to create a session on. In the agent's own datacenter that is "",
// for the agent's node. Another datacenter lacks that node, so one of its servers is used.
func (c *call) sessionNode() (string, error) {
	datacenter := c.config.Datacenter
	if datacenter == "" {
		return "", nil
	}
	known, err := c.client.Catalog().Datacenters() // the agent's comes first
	if err != nil || len(known) > 0 && strings.EqualFold(known[0], datacenter) {
		return "", err
	}
	servers, _, err := c.client.Health().Service("consul", "", true, c.query())
	if err != nil {
		return "", err
	}
	if len(servers) == 0 {
		return "", fmt.Errorf(`found no healthy server in %s to hold it; with ACLs, that takes service:read on "consul" and node:read`, datacenter)
	}
	return servers[0].Node.Node, nil
}

// renew replaces the client's RenewPeriodic, which waits for ever on an agent
// that is frozen or cut off while the session runs out. Here a TTL without a
// confirmed renewal ends the session.
func (s *liveSession) renew() {
	expiry := time.AfterFunc(s.remaining(), s.cancel)
	defer expiry.Stop()
	pause := sessionTTL / 3
	for pace.Sleep(s.ctx, pause) {
		asked := time.Now()
		entry, _, err := s.client.Renew(s.id, new(api.WriteOptions).WithContext(s.ctx))
		switch {
		case err != nil:
			pause = time.Second
		case entry == nil, s.remaining() <= 0: // a session that lapsed here stays lost
			s.cancel()
		default:
			pause = sessionTTL / 3
			s.confirm(asked)
			expiry.Reset(s.remaining())
		}
	}
}

// end destroys the session. If that fails, its TTL will.
func (s *liveSession) end() {
	s.cancel()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_, _ = s.client.Destroy(s.id, new(api.WriteOptions).WithContext(ctx))
}
