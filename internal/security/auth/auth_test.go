package auth

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"muster/internal/acl"
	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
	"muster/internal/view"
)

// fakeServers know every token, and let it read keys.
type fakeServers struct {
	down    chan struct{}
	expires time.Time
	asked   atomic.Int32
}

func (f *fakeServers) Datacenter() string { return "dc1" }

func (f *fakeServers) Do(ctx context.Context, _ op.Info, request rpc.Request) (rpc.Reply, error) {
	if request.Wait > 0 {
		select {
		case <-f.down:
		case <-ctx.Done():
		}
	}
	select {
	case <-f.down:
		return rpc.Reply{}, model.ErrUnreachable
	case <-ctx.Done():
		return rpc.Reply{}, ctx.Err()
	default:
	}
	f.asked.Add(1)
	rules := []acl.Rule{{Target: acl.Target{Resource: acl.Key, Prefix: true}, Access: acl.Read}}
	return rpc.Reply{
		Meta: rpc.Meta{KnownLeader: true, Expires: f.expires, Version: rpc.Version{Index: 1}},
		Body: &acl.Grant{Sets: []acl.RuleSet{{Rules: rules}}},
	}, nil
}

func newResolver(t *testing.T, downPolicy string) (*Resolver, *fakeServers) {
	servers := &fakeServers{down: make(chan struct{})}
	views := view.New(servers)
	t.Cleanup(views.Close)
	tokens, _ := OpenTokens(Secrets{RecoveryToken: "rescue"}, "")
	return NewResolver(Options{NodeName: "n", Datacenter: "dc1", Primary: "dc1", DownPolicy: downPolicy, Tokens: tokens, Views: views}), servers
}

func describe(rights *acl.Rights, err error) string {
	switch {
	case errors.Is(err, model.ErrDenied):
		return "refused"
	case err != nil:
		return err.Error()
	case rights.Allows(acl.ACL, "", acl.Read):
		return "manages"
	case rights.Allows(acl.Key, "a", acl.Write):
		return "writes"
	case rights.Allows(acl.Key, "a", acl.Read):
		return "reads"
	}
	return "nothing"
}

func TestDownPolicy(t *testing.T) {
	for policy, want := range map[string]string{
		"extend-cache": "reads refused", "async-cache": "reads refused", "deny": "refused refused", "allow": "writes writes",
	} {
		t.Run(policy, func(t *testing.T) {
			r, servers := newResolver(t, policy)
			for range 3 {
				if got := describe(r.Rights(t.Context(), "known")); got != "reads" || servers.asked.Load() != 1 {
					t.Fatalf("%s, after %d requests to the servers", got, servers.asked.Load())
				}
			}
			gone, hangUp := context.WithCancel(t.Context())
			hangUp()
			if got := describe(r.Rights(gone, "new")); got != "refused" {
				t.Errorf("a caller who hangs up: %s", got)
			}

			close(servers.down)
			testutil.Eventually(t, func() error {
				if got := describe(r.Rights(t.Context(), "known")) + " " + describe(r.Rights(t.Context(), "new")); got != want {
					return fmt.Errorf("a known and a new token: %s, want %s", got, want)
				}
				return nil
			})
			if rights, err := r.Rights(t.Context(), "rescue"); err != nil || rights.RequireRescue() != nil || !rights.Allows(acl.Agent, "n", acl.Write) {
				t.Errorf("the recovery token: %v", err)
			}
		})
	}
}

func TestATokenExpiresWhileServersAreAway(t *testing.T) {
	r, servers := newResolver(t, "extend-cache")
	servers.expires = time.Now().Add(20 * time.Millisecond)
	if got := describe(r.Rights(t.Context(), "brief")); got != "reads" {
		t.Fatal(got)
	}
	close(servers.down)
	time.Sleep(time.Until(servers.expires) + time.Millisecond)
	if got := describe(r.Rights(t.Context(), "brief")); got != "refused" {
		t.Error(got)
	}
}

func TestATokenHasItsOwnAndItsRolesPrivilegesInTheirDatacenters(t *testing.T) {
	store := state.NewStore()
	role := &model.Role{ID: "role", Name: "role", Privileges: model.Privileges{
		Policies:       []model.Link{{ID: "here"}, {ID: "deleted"}},
		NodeIdentities: []model.NodeIdentity{{NodeName: "near", Datacenter: "dc1"}, {NodeName: "far", Datacenter: "dc2"}},
	}}
	set := model.ACLSet{
		Policies: []*model.Policy{
			{ID: "here", Name: "here", Rules: `key "here" { policy = "write" }`, Datacenters: []string{"DC1"}},
			{ID: "there", Name: "there", Rules: `key "there" { policy = "write" }`, Datacenters: []string{"dc2"}},
			{ID: "broken", Name: "broken", Rules: `key "a" {`},
		},
		Roles: []*model.Role{role},
		Tokens: []*model.Token{
			{AccessorID: "a", SecretID: "sound", Roles: []model.Link{{ID: "role"}}, Privileges: model.Privileges{
				Policies: []model.Link{{ID: "there"}}, ServiceIdentities: []model.ServiceIdentity{{ServiceName: "web"}},
			}},
			{AccessorID: "b", SecretID: "unsound", Privileges: model.Privileges{Policies: []model.Link{{ID: "broken"}}}},
		},
	}
	resolver, _ := newResolver(t, "deny")
	fromState := NewStateResolver(resolver, func() bool { return false })
	writable := func(change model.ACLSet) string {
		if _, err := state.CopyACLs.Submit(t.Context(), &state.Direct{Store: store}, change); err != nil {
			t.Fatal(err)
		}
		rights, err := fromState.RightsIn(store.Snapshot(), "sound")
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, rule := range rights.Rules() {
			if rule.Access == acl.Write {
				names = append(names, rule.Name)
			}
		}
		return strings.Join(names, " ")
	}
	if got := writable(set); got != "here near web web-sidecar-proxy" {
		t.Errorf("it may write %s", got)
	}
	if got := writable(model.ACLSet{DeletedRoles: []string{"role"}}); got != "web web-sidecar-proxy" {
		t.Errorf("without its role it may write %s", got)
	}
	if got := describe(fromState.RightsIn(store.Snapshot(), "unsound")); got != "refused" {
		t.Errorf("a token with a policy that cannot be read: %s", got)
	}
}

func TestTheLatestAgentTokenWinsAndLasts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "acl-tokens.json")
	configured := Secrets{DefaultToken: "default", AgentToken: "file"}
	tokens, err := OpenTokens(configured, path)
	expect := func(err error, want string) {
		t.Helper()
		if err != nil || tokens.Get(AgentToken) != want {
			t.Fatalf("got %q, %v; want %q", tokens.Get(AgentToken), err, want)
		}
	}
	expect(err, "file")
	if tokens.Get(DNSToken) != "default" || tokens.Get(RecoveryToken) != "" || tokens.Get(ReplicationToken) != "" {
		t.Error("the wrong tokens fall back on the default one")
	}
	changed := tokens.Changed()
	expect(tokens.Set(AgentToken, "api"), "api")
	<-changed
	expect(tokens.Configure(configured), "api")
	tokens, err = OpenTokens(configured, path)
	expect(err, "api")
	if len(tokens.Overridden()) != 1 {
		t.Errorf("overridden: %v", tokens.Overridden())
	}
	expect(tokens.Set(AgentToken, ""), "file")
	expect(tokens.Set(AgentToken, "api"), "api")
	expect(tokens.Configure(Secrets{AgentToken: "edited"}), "edited")
	tokens, err = OpenTokens(Secrets{AgentToken: "edited"}, path)
	expect(err, "edited")

	if err := os.WriteFile(path, []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenTokens(nil, path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("a damaged file: %v", err)
	}
}
