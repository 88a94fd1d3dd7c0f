package entry

import "muster/internal/acl"

// A permission returns model.ErrDenied unless the caller has an access to the entry with a name.
type permission func(rights *acl.Rights, name string, access acl.Access) error

// byName guards an entry as the resource that has its name.
func byName(resource acl.Resource) permission {
	return func(rights *acl.Rights, name string, access acl.Access) error {
		if access == acl.Write {
			return rights.RequireInAnyCase(resource, name, access)
		}
		return rights.Require(resource, name, access)
	}
}

func byMesh(rights *acl.Rights, _ string, access acl.Access) error {
	return rights.Require(acl.Mesh, "", access)
}

// byAnyone is for what every proxy must read.
func byAnyone(*acl.Rights, string, acl.Access) error { return nil }

// AllowRead returns model.ErrDenied unless the caller may read the entry with a key. Pass
// what is read through Record.ShownTo.
func AllowRead(rights *acl.Rights, key Key) error {
	if err := key.Kind.Validate(); err != nil {
		return err
	}
	return specs[key.Kind].read(rights, key.Name, acl.Read)
}

// AllowChange returns model.ErrDenied unless the caller may replace or delete the entry with a key.
func AllowChange(rights *acl.Rights, key Key) error {
	if err := key.Kind.Validate(); err != nil {
		return err
	}
	return specs[key.Kind].write(rights, key.Name, acl.Write)
}

// AllowWrite is AllowChange for a new entry. To send a service's traffic to another, the
// caller must also be able to read that one.
func AllowWrite(rights *acl.Rights, e Entry) error {
	key := e.Head().Key()
	if err := AllowChange(rights, key); err != nil || !key.Kind.ShapesChain() {
		return err
	}
	for _, service := range e.References() {
		if err := rights.Require(acl.Service, service.Name, acl.Read); err != nil {
			return err
		}
	}
	return nil
}

// ShownTo returns the record without the secrets that the caller may not see. Only those
// who may write an inline certificate get its key.
func (r *Record) ShownTo(rights *acl.Rights) (*Record, error) {
	certificate, isCertificate := r.Entry().(*InlineCertificate)
	if !isCertificate || AllowChange(rights, r.Key()) == nil {
		return r, nil
	}
	hidden := *certificate
	hidden.PrivateKey = HiddenKey
	shown, err := NewRecord(&hidden)
	if err != nil {
		return nil, err
	}
	shown.Indexes = r.Indexes
	return shown, nil
}
