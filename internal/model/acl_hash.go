package model

import (
	"crypto/sha256"
	"encoding/json"
	"time"
)

// A record's hash is computed in apply and stored, so its input is part of the format.
// These types freeze it: a field added to a record changes no hash until it is added
// here, last and with omitzero. The replayed log in package state pins the bytes.

type hashedLink struct{ ID, Name string }

type hashedService struct {
	ServiceName string
	Datacenters []string `json:",omitempty"`
}

type hashedNode struct{ NodeName, Datacenter string }

type hashedTemplate struct {
	TemplateName      string
	TemplateVariables struct{ Name string } `json:",omitzero"`
	Datacenters       []string              `json:",omitempty"`
}

type hashedPrivileges struct {
	Policies          []hashedLink     `json:",omitempty"`
	ServiceIdentities []hashedService  `json:",omitempty"`
	NodeIdentities    []hashedNode     `json:",omitempty"`
	TemplatedPolicies []hashedTemplate `json:",omitempty"`
}

// hashedTail is always empty. The first release hashed these fields after clearing them.
type hashedTail struct {
	Hash                     []byte
	CreateIndex, ModifyIndex uint64
}

// ContentHash is equal for equal policies in any datacenter.
func (p Policy) ContentHash() []byte {
	return hashJSON(struct {
		ID, Name, Description, Rules string
		Datacenters                  []string `json:",omitempty"`
		hashedTail
	}{ID: p.ID, Name: p.Name, Description: p.Description, Rules: p.Rules, Datacenters: p.Datacenters})
}

// ContentHash is equal for equal roles in any datacenter.
func (r Role) ContentHash() []byte {
	return hashJSON(struct {
		ID, Name, Description string
		hashedPrivileges
		hashedTail
	}{ID: r.ID, Name: r.Name, Description: r.Description, hashedPrivileges: r.hashed()})
}

// ContentHash is equal for equal tokens in any datacenter. It leaves out the
// secret, since callers who may not see that are shown the hash.
func (t Token) ContentHash() []byte {
	return hashJSON(struct {
		AccessorID, SecretID string
		Name                 string `json:",omitempty"`
		Description          string
		hashedPrivileges
		Roles          []hashedLink `json:",omitempty"`
		Local          bool
		ExpirationTime time.Time `json:",omitzero"`
		CreateTime     time.Time
		hashedTail
		AuthMethod string `json:",omitzero"`
	}{
		AccessorID: t.AccessorID, Name: t.Name, Description: t.Description, hashedPrivileges: t.hashed(),
		Roles: hashedLinks(t.Roles), Local: t.Local, ExpirationTime: t.ExpirationTime, CreateTime: t.CreateTime,
		AuthMethod: t.AuthMethod,
	})
}

func (p Privileges) hashed() hashedPrivileges {
	hashed := hashedPrivileges{Policies: hashedLinks(p.Policies)}
	for _, service := range p.ServiceIdentities {
		hashed.ServiceIdentities = append(hashed.ServiceIdentities, hashedService(service))
	}
	for _, node := range p.NodeIdentities {
		hashed.NodeIdentities = append(hashed.NodeIdentities, hashedNode(node))
	}
	for _, template := range p.TemplatedPolicies {
		hashed.TemplatedPolicies = append(hashed.TemplatedPolicies,
			hashedTemplate{template.TemplateName, template.TemplateVariables, template.Datacenters})
	}
	return hashed
}

func hashedLinks(links []Link) (hashed []hashedLink) {
	for _, link := range links {
		hashed = append(hashed, hashedLink(link))
	}
	return hashed
}

func hashJSON(fields any) []byte {
	digest := sha256.New()
	_ = json.NewEncoder(digest).Encode(fields) // only a time out of range fails, and none enters the log
	return digest.Sum(nil)
}
