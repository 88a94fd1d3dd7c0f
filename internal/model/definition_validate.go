package model

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
)

// Normalized returns the definition with its defaults filled in, and with all of
// its checks in Checks, each normalized and bound to the service. It leaves the
// receiver's maps and lists as they are.
func (d ServiceDefinition) Normalized() ServiceDefinition {
	d.SetDefaults()
	d.Indexes = Indexes{}
	d.tagOwnAddress()
	d.storeMesh()

	// Clients send an empty check to mean none.
	checks := slices.Clone(d.Checks)
	if d.Check != nil {
		checks = slices.Insert(checks, 0, *d.Check)
	}
	checks = slices.DeleteFunc(checks, func(c CheckDefinition) bool { return c.Equal(CheckDefinition{}) })
	for i, check := range checks {
		id := "service:" + d.ID
		if len(checks) > 1 {
			id = fmt.Sprintf("%s:%d", id, i+1)
		}
		check.ID = cmp.Or(check.CheckID, check.ID, id)
		check.Name = cmp.Or(check.Name, "Service '"+d.Name+"' check")
		check.ServiceID = d.ID
		check.Token = cmp.Or(check.Token, d.Token)
		checks[i] = check.Normalized()
	}
	d.Check, d.Checks = nil, checks
	return d
}

func (d *ServiceDefinition) storeMesh() {
	if d.Kind == "typical" {
		d.Kind = ""
	}
	var proxy *ProxyConfig
	if d.Proxy != nil {
		proxy = new(*d.Proxy)
		proxy.Upstreams = slices.Clone(proxy.Upstreams)
		for i := range proxy.Upstreams {
			proxy.Upstreams[i].DestinationType = cmp.Or(proxy.Upstreams[i].DestinationType, UpstreamService)
		}
		// A proxy that was read has its checks' paths, which its agent adds again.
		proxy.Expose.Paths = slices.DeleteFunc(slices.Clone(proxy.Expose.Paths), func(p ExposePath) bool { return p.ParsedFromCheck })
		for i := range proxy.Expose.Paths {
			proxy.Expose.Paths[i].Protocol = strings.ToLower(cmp.Or(proxy.Expose.Paths[i].Protocol, "http"))
		}
	}
	var connect *ConnectConfig
	if d.Connect != nil {
		connect = &ConnectConfig{Native: d.Connect.Native}
	}
	d.SetMesh(proxy, connect)
}

// tagOwnAddress offers a service's IP address under the tags that Consul does.
func (d *ServiceDefinition) tagOwnAddress() {
	ip, err := netip.ParseAddr(d.Address)
	if err != nil {
		return
	}
	family := "_ipv6"
	if ip.Unmap().Is4() {
		family = "_ipv4"
	}
	own := ServiceAddress{Address: d.Address, Port: d.DefaultPort()}
	tagged := map[string]ServiceAddress{"lan" + family: own, "wan" + family: own}
	maps.Copy(tagged, d.TaggedAddresses)
	d.TaggedAddresses = tagged
}

// Validate returns ErrInvalid unless an agent can register the service with its
// checks and sidecar. The definition need not be normalized.
func (d ServiceDefinition) Validate() error {
	d = d.Normalized()
	if err := d.ValidateRecord(); err != nil {
		return err
	}
	if err := (Extent{Checks: len(d.Checks)}).WithTags(&d.Service).ValidateGrowth(d.ID, Extent{}); err != nil {
		return err
	}
	if d.ID == ServerServiceName {
		return ErrInvalid.Errorf("Invalid service ID %q: it belongs to the servers; give the service another ID", d.ID)
	}
	if d.Kind == "" && d.Mesh != nil && d.Mesh.Proxy != "" {
		return ErrInvalid.Errorf("Invalid Proxy: it needs a Kind, such as %s; a sidecar's goes in Connect.SidecarService", KindConnectProxy)
	}
	if err := d.validateSidecar(); err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, check := range d.Checks {
		if err := check.Validate(); err != nil {
			return err
		}
		if seen[check.ID] {
			return ErrInvalid.Errorf("Invalid check %q: the service has two checks with that ID", check.ID)
		}
		seen[check.ID] = true
	}
	return nil
}

// Normalized returns the definition with its ID and name filled in, and each
// setting under its one main spelling.
func (d CheckDefinition) Normalized() CheckDefinition {
	d.ID, d.CheckID = cmp.Or(d.ID, d.CheckID, d.Name), ""
	d.Name = cmp.Or(d.Name, d.ID)
	if len(d.Args) == 0 {
		d.Args = d.ScriptArgs
	}
	d.ScriptArgs = nil
	return d
}

// Equal reports whether two definitions say the same.
func (d CheckDefinition) Equal(o CheckDefinition) bool {
	d.Probe, o.Probe = withoutEmpties(d.Probe), withoutEmpties(o.Probe)
	return reflect.DeepEqual(d, o)
}

// Validate returns ErrInvalid unless an agent can run the check, and
// ErrUnsupported for a kind that Muster lacks. The definition need not be
// normalized.
func (d CheckDefinition) Validate() error {
	d = d.Normalized()
	record := Check{ID: d.ID, Status: cmp.Or(d.Status, Critical)}
	if err := record.Validate(); err != nil {
		return err
	}
	if d.OSService != "" {
		return ErrUnsupported.Errorf("check %q: OSService checks are not supported; use a script check", d.ID)
	}
	if err := d.validateSettings(); err != nil {
		return ErrInvalid.Errorf("Invalid check %q: %w", d.ID, err)
	}
	return nil
}

func (d CheckDefinition) validateSettings() error {
	switch {
	case d.ID == SerfCheckID || IsMaintenance(d.ID):
		return ErrInvalid.Errorf("that ID is reserved")
	case min(d.SuccessBeforePassing, d.FailuresBeforeWarning, d.FailuresBeforeCritical) < 0:
		return ErrInvalid.Errorf("SuccessBeforePassing, FailuresBeforeWarning and FailuresBeforeCritical cannot be negative")
	case d.FailuresBeforeWarning > max(d.FailuresBeforeCritical, 1):
		return ErrInvalid.Errorf("FailuresBeforeWarning can't be higher than FailuresBeforeCritical")
	case d.OutputMaxSize < 0:
		return ErrInvalid.Errorf("OutputMaxSize cannot be negative")
	}
	return d.Probe.validate()
}

// IsMaintenance reports whether a check's ID is one of those that stand for
// maintenance mode.
func IsMaintenance(checkID string) bool {
	return checkID == NodeMaintenanceID || strings.HasPrefix(checkID, ServiceMaintenancePrefix)
}
