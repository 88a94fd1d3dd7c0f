package model

import (
	"strings"
	"time"
)

// CARoot is the public half of a root of the certificate authority.
type CARoot struct {
	ID          string // in hex with colons
	Name        string
	TrustDomain string
	Cert        string // PEM; followed by its own chain if an outside authority issued it
	NotBefore   time.Time
	NotAfter    time.Time
	Active      bool // the one that new certificates lead to

	// Intermediates have signed under this root in this datacenter. The last is the newest.
	Intermediates []string `cbor:",omitzero" level:"2"`
	// CrossSigned is this root as signed by the one before it, for peers that trust only that.
	CrossSigned string `cbor:",omitzero" level:"2"`
	// AgentBridge is this root as signed by the agents' interim authority, for programs
	// that verify an agent's HTTPS port against that.
	AgentBridge string `cbor:",omitzero" level:"2"`
	// ConsulBridge is the chain from this root to that of a Consul which is being left.
	// Services' certificates carry it, so that Consul's proxies accept them.
	ConsulBridge string `cbor:",omitzero" level:"2"`
	// TrustedUntil is when a root that has been replaced is dropped.
	TrustedUntil time.Time `cbor:",omitzero" level:"2"`
	Indexes
}

// Foreign reports whether a root is trusted, but has never been this datacenter's active one.
func (r *CARoot) Foreign() bool { return !r.Active && r.TrustedUntil.IsZero() }

// CARoots are the roots that a datacenter trusts.
type CARoots []*CARoot

// Active returns the root that new certificates lead to, or nil.
func (roots CARoots) Active() *CARoot {
	for _, root := range roots {
		if root.Active {
			return root
		}
	}
	return nil
}

// Find returns the root with an ID, or nil.
func (roots CARoots) Find(id string) *CARoot {
	for _, root := range roots {
		if root.ID == id {
			return root
		}
	}
	return nil
}

// TrustDomain returns CLUSTER-ID.consul, or "" while there is no root.
func (roots CARoots) TrustDomain() string {
	if active := roots.Active(); active != nil {
		return active.TrustDomain
	}
	return ""
}

// PEM returns the roots' certificates, which are all that a peer needs to trust.
func (roots CARoots) PEM() string {
	var bundle strings.Builder
	for _, root := range roots {
		bundle.WriteString(root.Cert)
	}
	return bundle.String()
}

// CAConfig is the configuration of the mesh's authority.
type CAConfig struct {
	Provider string
	Settings string // a JSON object, as it was given; it may hold secrets
	// FromFiles says that it came from a server's configuration, and the API has never set it.
	FromFiles bool `cbor:",omitzero"`
	Indexes
}

// A CACredential is an authority's certificate, with what its provider needs to sign as it.
type CACredential struct {
	Cert string // PEM
	Key  string // the private key in PEM, or the issuer's ID in Vault
}

// CAStatus is what a leader knows of its authority's health.
type CAStatus struct {
	Provider string
	// SignError is why the last certificate could not be signed, if it could not.
	SignError string
	// UpkeepError is why the authority could not be set up, or its certificates renewed.
	UpkeepError string
	// The active root's life. Both are zero until the authority is set up.
	RootNotBefore, RootNotAfter time.Time
}
