// Package authority runs a datacenter's certificate authority on the leader: it signs,
// renews its own certificates, and changes its root or provider.
//
// Services' and client agents' certificates lead to the same roots, as in Consul, and the
// servers choose what tells them apart. A service's has one SPIFFE URI and no subject. An
// agent's has no URI, and only names that are plain host names.
//
// Release 0.1.0 let agents choose any text as a name, so its root never joins the mesh.
// It remains the interim authority, which serves agents until this one is set up.
package authority

import (
	"crypto/x509"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"muster/internal/model"
	"muster/internal/security/ca"
	"muster/internal/security/ca/vault"
	"muster/internal/state"
	"muster/internal/view"
)

// Options configure an Authority.
type Options struct {
	Store    *state.Store
	Proposer state.Proposer
	// Files is what this server's configuration asks for.
	Files model.CAConfig
	// FilesAreSet says that Files is more than the defaults.
	FilesAreSet bool
	// ClusterID names a new trust domain. It is random if empty.
	ClusterID  string
	Datacenter string
	Domains    []string // of DNS, without the final dot
	// ServesAgents says that client agents get their certificates here.
	ServesAgents bool

	// Primary is the datacenter whose roots this one follows, and is empty there.
	Primary          string
	Router           view.Sender
	ReplicationToken func() string

	Logger *slog.Logger
}

// Authority is safe for concurrent use. All that it must remember is in the state.
type Authority struct {
	Options
	names    namePolicy
	changing chan struct{} // held during a change, which may wait for Vault or the primary
	wake     chan struct{}
	suspect  atomic.Bool // signing has failed since the last test of it

	mu     sync.Mutex
	opened *opened
	// tried is the provider of the last change. A retry uses it, and so logs in to Vault only once.
	tried       *configured
	signError   string
	upkeepError string
}

// New returns an authority. Run it while the server leads.
func New(opts Options) *Authority {
	return &Authority{
		Options: opts, names: namePolicy{opts.Datacenter, opts.Domains, opts.Logger},
		changing: make(chan struct{}, 1), wake: make(chan struct{}, 1),
	}
}

// A configured provider is one with the settings and limits of a configuration.
type configured struct {
	ca.Provider
	config   model.CAConfig
	settings *ca.Settings
	limits   *limits
}

func configure(config model.CAConfig) (*configured, error) {
	settings, _, err := ca.ParseSettings(config.Provider, config.Settings)
	if err != nil {
		return nil, err
	}
	c := &configured{config: config, settings: &settings, limits: newLimits(&settings)}
	if settings.Provider == ca.VaultProvider {
		c.Provider, err = vault.New(&settings)
	} else {
		c.Provider = ca.NewBuiltIn(&settings)
	}
	return c, err
}

func sameSettings(a, b model.CAConfig) bool {
	return a.Provider == b.Provider && a.Settings == b.Settings
}

// opened is the stored authority, made ready to sign.
type opened struct {
	*state.MeshCA
	provider *configured
	chain    string // what follows a leaf
}

// open returns nil if the authority is not set up.
func (a *Authority) open() (*opened, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	record := a.Store.Snapshot().MeshCA()
	if record == nil {
		return nil, nil
	}
	if a.opened != nil && a.opened.MeshCA == record {
		return a.opened, nil
	}
	provider, err := a.providerFor(record.Config)
	if err != nil {
		return nil, err
	}
	chain, err := chainOf(record)
	if err != nil {
		return nil, err
	}
	a.opened = &opened{MeshCA: record, provider: provider, chain: chain}
	return a.opened, nil
}

// providerFor keeps a provider that is in use, with its login and its limits. The caller holds mu.
func (a *Authority) providerFor(config model.CAConfig) (*configured, error) {
	switch {
	case a.opened != nil && sameSettings(a.opened.Config, config):
		return a.opened.provider, nil
	case a.tried != nil && sameSettings(a.tried.config, config):
		return a.tried, nil
	}
	return configure(config)
}

// chainOf returns the certificates between a leaf and the roots that a peer may trust.
func chainOf(record *state.MeshCA) (string, error) {
	root := record.Roots.Active()
	text := root.Cert
	if record.Signer.Cert != root.Cert {
		text = record.Signer.Cert + text
	}
	certs, err := ca.ParseCerts(text)
	if err != nil {
		return "", err
	}
	certs = slices.DeleteFunc(certs, func(cert *x509.Certificate) bool { return slices.Equal(cert.RawIssuer, cert.RawSubject) })
	return ca.EncodeCerts(certs...) + root.CrossSigned, nil
}

// Status reports on the authority. Only a leader's is current.
func (a *Authority) Status() model.CAStatus {
	a.mu.Lock()
	defer a.mu.Unlock()
	status := model.CAStatus{Provider: a.Files.Provider, SignError: a.signError, UpkeepError: a.upkeepError}
	if record := a.Store.Snapshot().MeshCA(); record != nil {
		root := record.Roots.Active()
		status.Provider, status.RootNotBefore, status.RootNotAfter = record.Config.Provider, root.NotBefore, root.NotAfter
	}
	return status
}

// AgentIssuers returns the certificates that may have signed a client agent's. Where there
// are intermediates it gives those and not their root, which may vouch for a whole company.
func AgentIssuers(s *state.Snapshot) []*model.CARoot {
	issuers := s.CARoots()
	for _, root := range s.MeshRoots() {
		if len(root.Intermediates) > 0 {
			root = &model.CARoot{Cert: strings.Join(root.Intermediates, "")}
		} else if root.Foreign() {
			continue
		}
		issuers = append(issuers, root)
	}
	return issuers
}
