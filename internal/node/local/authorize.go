package local

import (
	"cmp"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
)

// authorize requires write access to all that the edit adds and all that it
// replaces: reusing an ID must not be a way to remove someone else's registration.
func (r *Registry) authorize(e *edit, rights *acl.Rights) error {
	var err error
	over := func(serviceID string) *acl.Rights { return cmp.Or(e.rights[serviceID], rights) }
	for id, entry := range e.services {
		if r.services[id] != nil {
			err = cmp.Or(err, r.requireWrite(over(id), id))
		}
		if entry != nil {
			err = cmp.Or(err, op.AllowService(over(id), &entry.Service))
		}
	}
	for id, entry := range e.checks {
		if m := r.checks[id]; m != nil {
			err = cmp.Or(err, r.requireWrite(over(m.Definition.ServiceID), m.Definition.ServiceID))
		}
		if entry != nil && e.services[entry.Definition.ServiceID] == nil {
			err = cmp.Or(err, r.requireWrite(rights, entry.Definition.ServiceID))
		}
	}
	return err
}

// requireWrite guards a registered service, or the node if the ID is empty.
func (r *Registry) requireWrite(rights *acl.Rights, serviceID string) error {
	if s := r.services[serviceID]; s != nil {
		return rights.Require(acl.Service, s.Service.Name, acl.Write)
	}
	return rights.Require(acl.Node, r.opts.NodeName, acl.Write)
}

func (o *Options) permitCommand(entry checkEntry) error {
	const refusal = "check %q: Scripts are disabled on this agent%s; to enable, configure %s to true"
	switch id := entry.Definition.ID; {
	case !entry.Definition.RunsCommand() || o.RemoteScripts:
		return nil
	case !entry.fromConfig:
		return model.ErrInvalid.Errorf(refusal, id, " from remote calls", "'enable_script_checks'")
	case !o.LocalScripts:
		return model.ErrInvalid.Errorf(refusal, id, "", "'enable_script_checks' or 'enable_local_script_checks'")
	}
	return nil
}
