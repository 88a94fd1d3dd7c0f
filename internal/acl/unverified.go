package acl

import "muster/internal/model"

var unverified = &Grant{Accessor: model.AnonymousAccessor}

// Unverified stands in for the anonymous token's grant while that cannot be had.
func Unverified() *Grant { return unverified }

// Unverified reports whether these rights deny everything only for want of the real ones.
func (r *Rights) Unverified() bool { return r.grant == unverified && !r.Defaults().Allow }
