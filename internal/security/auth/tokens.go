package auth

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"muster/internal/lib/disk"
)

// Use is what an agent uses one of its tokens for. The names are Consul's.
type Use string

// The agent's tokens.
const (
	DefaultToken      Use = "default"
	AgentToken        Use = "agent"
	RecoveryToken     Use = "agent_recovery"
	ReplicationToken  Use = "replication"
	DNSToken          Use = "dns"
	RegistrationToken Use = "config_file_service_registration"
)

// Secrets are an agent's tokens by use.
type Secrets map[Use]string

// Tokens holds an agent's own tokens: those configured, and those set through the
// API, which take precedence.
type Tokens struct {
	path    string
	current atomic.Pointer[Secrets]

	mu              sync.Mutex
	configured, set Secrets
	changed         chan struct{}
}

// OpenTokens returns an agent's tokens. Those set through the API are kept in the
// file at path, unless that is empty.
func OpenTokens(configured Secrets, path string) (*Tokens, error) {
	t := &Tokens{path: path, configured: configured, changed: make(chan struct{})}
	if path != "" {
		data, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(data, &t.set)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("cannot read the agent's saved tokens from %s: %w", path, err)
		}
	}
	t.publish()
	return t, nil
}

// Get returns a token, or "". The agent, DNS and registration tokens fall back
// on the default one.
func (t *Tokens) Get(use Use) string {
	secrets := *t.current.Load()
	if use == RecoveryToken || use == ReplicationToken {
		return secrets[use]
	}
	return cmp.Or(secrets[use], secrets[DefaultToken])
}

// Changed returns a channel that is closed when a token next changes.
func (t *Tokens) Changed() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.changed
}

// Overridden returns the uses whose configured token is not the one in force.
func (t *Tokens) Overridden() (uses []Use) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for use, secret := range t.set {
		if t.configured[use] != "" && t.configured[use] != secret {
			uses = append(uses, use)
		}
	}
	slices.Sort(uses)
	return uses
}

// Set replaces a token. An empty secret brings back the configured one.
func (t *Tokens) Set(use Use, secret string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	set := Secrets{}
	maps.Copy(set, t.set)
	if secret == "" {
		delete(set, use)
	} else {
		set[use] = secret
	}
	return t.replace(t.configured, set)
}

// Configure takes the configured tokens after a reload. One that has changed replaces
// a token set through the API, because it is the more recent choice.
func (t *Tokens) Configure(configured Secrets) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	set := maps.Clone(t.set)
	maps.DeleteFunc(set, func(use Use, _ string) bool { return configured[use] != "" && configured[use] != t.configured[use] })
	return t.replace(configured, set)
}

func (t *Tokens) replace(configured, set Secrets) error {
	if t.path != "" && !maps.Equal(set, t.set) {
		data, err := json.Marshal(set)
		if err == nil {
			err = disk.WriteFile(t.path, data)
		}
		if err != nil {
			return fmt.Errorf("cannot save the agent's tokens: %w", err)
		}
	}
	t.configured, t.set = configured, set
	t.publish()
	return nil
}

func (t *Tokens) publish() {
	secrets := Secrets{}
	maps.Copy(secrets, t.configured)
	maps.Copy(secrets, t.set)
	old := t.current.Swap(&secrets)
	if old != nil && !maps.Equal(*old, secrets) {
		close(t.changed)
		t.changed = make(chan struct{})
	}
}
