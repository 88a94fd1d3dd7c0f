//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/pace"
	"muster/test/faults/history"
)

// revocationTime is how long a connected agent has to hear that a token is deleted.
const revocationTime = 2 * time.Second

// tokenChecks are the ways in which an agent may decide on a token without the leader.
var tokenChecks = []struct {
	path string
	mode api.QueryOptions
}{
	{"/v1/agent/members", api.QueryOptions{}},
	{"/v1/health/service/" + movingService, api.QueryOptions{UseCache: true}},
	{"/v1/health/service/" + movingService, api.QueryOptions{AllowStale: true}},
}

// cycleToken makes a token, has the agents remember it, deletes it and tries it again.
func (t *trial) cycleToken(ctx context.Context) {
	token, err := t.createToken()
	if err != nil {
		return
	}
	_ = t.acceptedEverywhere(token) // those that can be reached
	for t.deleteToken(&token) != nil {
		if !pace.Sleep(ctx, 200*time.Millisecond) {
			return
		}
	}
	for range 3 {
		n, call := t.anyNode(), t.now()
		err := n.readAs(token, "/v1/catalog/nodes", api.QueryOptions{RequireConsistent: true})
		if err == nil || hasStatus(err, http.StatusForbidden) {
			token.Uses = append(token.Uses, history.TokenUse{Via: n.Label, Call: call, Accepted: err == nil})
		}
	}
	t.recordToken(token)
}

func (t *trial) createToken() (history.Token, error) {
	token := history.Token{Created: t.now()}
	err := t.anyNode().ask(func(ctx context.Context, client *api.Client) error {
		made, _, err := client.ACL().TokenCreate(&api.ACLToken{Policies: []*api.ACLLink{{Name: "builtin/global-read-only"}}}, writing(ctx))
		if err == nil {
			token.Accessor, token.Secret = made.AccessorID, made.SecretID
		}
		return err
	})
	return token, err
}

func (t *trial) deleteToken(token *history.Token) error {
	err := t.anyNode().ask(func(ctx context.Context, client *api.Client) error {
		_, err := client.ACL().TokenDelete(token.Accessor, writing(ctx))
		return err
	})
	if err != nil && !hasStatus(err, http.StatusNotFound) { // an earlier try, or a restore, has done it
		return err
	}
	token.Deleted = t.now()
	return nil
}

func (t *trial) recordToken(token history.Token) {
	t.record(func(h *history.History) { h.Tokens = append(h.Tokens, token) })
}

func (n *node) readAs(token history.Token, path string, mode api.QueryOptions) error {
	mode.Token = token.Secret
	return n.ask(func(ctx context.Context, client *api.Client) error {
		_, err := client.Raw().Query(path, new(any), mode.WithContext(ctx))
		return err
	})
}

func hasStatus(err error, code int) bool {
	status, ok := errors.AsType[api.StatusError](err)
	return ok && status.Code == code
}

func (t *trial) acceptedEverywhere(token history.Token) error {
	return onEach(t.nodes, func(n *node) error {
		for _, check := range tokenChecks {
			if err := n.readAs(token, check.path, check.mode); err != nil {
				return err
			}
		}
		return nil
	})
}

// revocationsKnown checks each of the workload's deleted tokens, until every agent has refused it.
func (t *trial) revocationsKnown() error {
	t.mu.Lock()
	revoked := t.history.RevokedTokens()
	t.mu.Unlock()
	due := t.now() - revocationTime
	for _, token := range revoked {
		if t.refused[token.Accessor] || token.Deleted > due {
			continue
		}
		if err := t.refusedEverywhere(token); err != nil {
			return err
		}
		t.refused[token.Accessor] = true
	}
	return nil
}

func (t *trial) refusedEverywhere(token history.Token) error {
	return onEach(t.nodes, func(n *node) error { return n.refuses(token) })
}

func (n *node) refuses(token history.Token) error {
	for _, check := range tokenChecks {
		switch err := n.readAs(token, check.path, check.mode); {
		case err == nil:
			return fmt.Errorf("%s accepts token %s, deleted at %v, for %s", n, token.Accessor, token.Deleted, check.path)
		case !hasStatus(err, http.StatusForbidden):
			return err
		}
	}
	return nil
}
