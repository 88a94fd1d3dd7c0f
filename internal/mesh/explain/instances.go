package explain

import (
	"cmp"
	"slices"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/model"
)

// A choice is a target with the instances that take its mesh traffic.
type choice struct {
	*chain.Target
	name     string
	all      Listing                   // whatever their subset
	members  []model.Instance          // those in the subset
	usable   []model.Instance          // those that a proxy sends to
	imported model.ImportedMeshService // for a peer's service
	// unreachable says why its datacenter could not be asked, if so.
	unreachable error
	// undecided means that the cause seemed to lie with instances, some of which are hidden.
	undecided bool
}

// eachBranch returns the stage that runs a check on every branch.
func (w *walk) eachBranch(check func(*branch) error) func() error {
	return func() error {
		for _, b := range w.branches {
			if err := w.passOver(check(b)); err != nil {
				return err
			}
		}
		return nil
	}
}

// choose returns the first target that has a healthy instance, or else the first choice. A proxy
// then tries that one's instances whose only fault is a dead agent.
func (w *walk) choose(targets []*chain.Target) (*choice, error) {
	for _, target := range targets {
		if w.choices[target] == nil {
			c, err := w.look(target)
			if err != nil {
				return nil, err
			}
			w.choices[target] = c
		}
		if c := w.choices[target]; len(c.usable) > 0 {
			return c, nil
		}
	}
	first := *w.choices[targets[0]]
	first.usable = healthy(first.members, first.Definition.OnlyPassing, model.SerfCheckID)
	return &first, nil
}

func (w *walk) look(target *chain.Target) (*choice, error) {
	c := &choice{Target: target, name: w.name(target)}
	if target.Peer != "" {
		return c, w.lookAtPeer(c)
	}
	var err error
	c.all, err = w.world.MeshInstances(target.Service, target.Datacenter)
	if err != nil && target.Datacenter != w.Datacenter && !isUnreadable(err) {
		c.unreachable = err
		return c, nil
	}
	if err != nil {
		return nil, err
	}
	c.members, err = w.world.InSubset(c.all.Instances, target.Definition.Filter, target.Datacenter)
	if err != nil {
		return nil, w.wrong(editEntry(entry.KindServiceResolver, target.Service), "The filter of %s does not work: %v", c.name, err)
	}
	c.usable = healthy(c.members, target.Definition.OnlyPassing, "")
	return c, nil
}

// fault returns a check that keeps traffic from an instance, or nil. It passes over the check with an ID.
func fault(i model.Instance, onlyPassing bool, ignored string) *model.Check {
	for _, check := range i.Checks {
		if check.ID != ignored && (check.Status == model.Critical || onlyPassing && check.Status == model.Warning) {
			return check
		}
	}
	return nil
}

func healthy(instances []model.Instance, onlyPassing bool, ignored string) []model.Instance {
	return slices.DeleteFunc(slices.Clone(instances), func(i model.Instance) bool { return fault(i, onlyPassing, ignored) != nil })
}

// checkInstances picks a branch's target. If that takes no traffic, it says whether the service's
// own instances are the cause.
func (w *walk) checkInstances(b *branch) (err error) {
	if b.serving, err = w.choose(b.targets); err != nil {
		return err
	}
	c := b.serving
	if c.Target != b.targets[0] {
		w.ok("%s has no healthy instance, so traffic fails over to %s", w.name(b.targets[0]), c.name)
	}
	switch {
	case c.Peer != "":
		return w.checkImported(c)
	case c.unreachable != nil:
		return w.wrong(muster("members", "-wan"), "%s cannot be reached: %v", c.name, c.unreachable)
	case len(c.usable) > 0:
		w.ok("%s has %d of %d instances healthy", c.name, len(c.usable), len(c.members))
		return nil
	}
	own, err := w.world.Instances(c.Service, c.Datacenter)
	if err != nil {
		return err
	}
	// A subset's filter is meant for the sidecars, so only they can show that it selects nothing.
	behind := own.Instances
	if len(c.members) > 0 {
		behind = behindProxies(own.Instances, c.members)
	}
	partial, well := own.Partial || c.all.Partial, healthy(behind, c.Definition.OnlyPassing, "")
	c.undecided = true
	switch {
	case len(own.Instances)+len(c.all.Instances) == 0:
		return w.wrongUnless(partial, muster("services", "register", "FILE"), "%s has no instances. Register one, with %s", c.name, sidecarBlock)
	case len(c.members) == 0 && len(c.all.Instances) > 0:
		return w.wrongUnless(partial, editEntry(entry.KindServiceResolver, c.Service), "%s has no instances: none matches its filter, %s", c.name, c.Definition.Filter)
	case len(behind) > 0 && len(well) == 0:
		failing := fault(behind[0], c.Definition.OnlyPassing, "")
		return w.wrongUnless(partial, mendCheck(behind[0], failing, c), "%s has no healthy instance: %s", c.name, describeFault(behind[0], failing))
	}
	c.undecided = false
	if len(behind) > 0 {
		w.ok("%s has %d of %d instances healthy", c.name, len(well), len(behind))
	}
	return nil
}

// behindProxies returns the instances that some proxies stand for. A native one stands for itself.
func behindProxies(instances, proxies []model.Instance) []model.Instance {
	type place struct{ node, id string }
	covered := map[place]bool{}
	for _, proxy := range proxies {
		covered[place{proxy.Node.Name, cmp.Or(proxy.Service.ProxyConfig().DestinationServiceID, proxy.Service.ID)}] = true
	}
	return slices.DeleteFunc(slices.Clone(instances), func(i model.Instance) bool { return !covered[place{i.Node.Name, i.Service.ID}] })
}

// mendCheck returns the command that ends a check's failure, or else the one that shows it whole.
func mendCheck(i model.Instance, check *model.Check, c *choice) string {
	switch {
	case check.ID == model.NodeMaintenanceID:
		return muster("maint", "-disable")
	case check.Type == "maintenance":
		return muster("maint", "-disable", "-service", i.Service.ID)
	case check.ID == model.SerfCheckID:
		return muster("doctor", "-datacenter", c.Datacenter)
	case i.Service.Kind == model.KindConnectProxy && check == proxyFault(i):
		return startProxy(i)
	}
	return muster("watch", "-type", "checks", "-datacenter", c.Datacenter, "-service", i.Service.Name)
}

// checkSidecars says whether anything accepts the mesh's connections for a branch's target.
func (w *walk) checkSidecars(b *branch) error {
	c := b.serving
	switch {
	case c == nil || c.undecided:
		return nil
	case c.Peer != "":
		return w.checkPeerGateways(c)
	case len(c.members) == 0:
		return w.wrongUnless(c.all.Partial, muster("services", "register", "FILE"),
			"%s has no sidecar. Add %s to its definition, or link it to a terminating gateway", c.name, sidecarBlock)
	case len(c.usable) == 0:
		failing := cmp.Or(proxyFault(c.members[0]), fault(c.members[0], c.Definition.OnlyPassing, ""))
		return w.wrongUnless(c.all.Partial, mendCheck(c.members[0], failing, c), "%s has no healthy sidecar: %s", c.name, describeFault(c.members[0], failing))
	}
	switch first := c.usable[0].Service; first.Kind {
	case model.KindConnectProxy:
		w.ok("%s takes mesh traffic through healthy sidecars", c.name)
	case model.KindTerminatingGateway:
		if err := w.checkBehindGateway(c); err != nil {
			return err
		}
		w.ok("%s takes mesh traffic through the terminating gateway %s", c.name, first.Name)
	default:
		w.ok("%s is mesh-native", c.name)
	}
	return w.checkMeshGateways(c)
}

// checkBehindGateway says whether a terminating gateway has anywhere to send a target's traffic.
func (w *walk) checkBehindGateway(c *choice) error {
	if c.Destination != nil {
		return nil // its addresses are in its entry, and have no checks
	}
	own, err := w.world.Instances(c.Service, c.Datacenter)
	switch {
	case err != nil:
		return err
	case len(own.Instances) == 0:
		return w.wrongUnless(own.Partial, muster("services", "register", "FILE"), "%s has no instances behind its terminating gateway", c.name)
	case len(healthy(own.Instances, c.Definition.OnlyPassing, model.SerfCheckID)) == 0:
		failing := fault(own.Instances[0], c.Definition.OnlyPassing, model.SerfCheckID)
		return w.wrongUnless(own.Partial, mendCheck(own.Instances[0], failing, c), "%s has no healthy instance: %s", c.name, describeFault(own.Instances[0], failing))
	}
	return nil
}

func (w *walk) checkMeshGateways(c *choice) error {
	var datacenters []string
	switch {
	case c.Datacenter == w.Datacenter:
	case c.MeshGateway == model.MeshGatewayLocal:
		datacenters = []string{w.Datacenter, c.Datacenter}
	case c.MeshGateway == model.MeshGatewayRemote:
		datacenters = []string{c.Datacenter}
	}
	for _, datacenter := range datacenters {
		if err := w.checkGatewayOf(datacenter, "The mesh gateway mode is "+c.MeshGateway); err != nil {
			return err
		}
	}
	return nil
}

var startMeshGateway = muster("connect", "envoy", "-gateway=mesh", "-register")

func (w *walk) checkGatewayOf(datacenter, whyNeeded string) error {
	gateways, err := w.world.MeshGateways(datacenter)
	if err != nil {
		return err
	}
	if len(healthy(gateways.Instances, false, model.SerfCheckID)) == 0 {
		return w.wrongUnless(gateways.Partial, startMeshGateway, "%s, and %s has no healthy mesh gateway", whyNeeded, datacenter)
	}
	w.ok("%s has a healthy mesh gateway", datacenter)
	return nil
}
