package acl

import "muster/internal/model"

var unverified = &Grant{Accessor: model.AnonymousAccessor}

// Unverified is used in place of the anonymous token's grant while that cannot be fetched.
func Unverified() *Grant { return unverified }

// Unverified reports whether these rights deny everything only because the real ones could not be
// fetched.
func (r *Rights) Unverified() bool { return r.grant == unverified && !r.Defaults().Allow }
