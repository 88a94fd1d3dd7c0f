package explain

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"muster/internal/mesh/spiffe"
	"muster/internal/model"
)

// checkCertificates says whether both ends can get a certificate, and would trust each other's.
func (w *walk) checkCertificates() error {
	names, datacenters := []string{w.Source}, []string{w.Datacenter}
	for _, b := range w.branches {
		if c := b.serving; c != nil && c.Peer == "" {
			names = append(names, c.Service)
			if !slices.Contains(datacenters, c.Datacenter) {
				datacenters = append(datacenters, c.Datacenter)
			}
		}
	}
	for _, name := range names {
		if err := spiffe.ValidateName(name); err != nil {
			return w.wrong(muster("services", "register", "FILE"), "%v", err)
		}
	}
	var home model.CARoots
	for _, datacenter := range datacenters {
		roots, err := w.checkAuthority(datacenter)
		if err != nil {
			return err
		}
		if home == nil {
			home = roots
		}
		if home.TrustDomain() != roots.TrustDomain() || !trusts(home, roots.Active()) || !trusts(roots, home.Active()) {
			return w.wrong(muster("doctor", "-datacenter", datacenter),
				"%s and %s do not trust each other's root. They need the same primary_datacenter, and a working replication token", w.Datacenter, datacenter)
		}
	}
	w.ok("The root of %s is valid until %s", home.TrustDomain(), home.Active().NotAfter.UTC().Format(time.DateOnly))
	return nil
}

// trusts also accepts a root that has just taken over, since the one before it vouches for it.
func trusts(roots model.CARoots, other *model.CARoot) bool {
	return roots.Find(other.ID) != nil || other.CrossSigned != ""
}

func (w *walk) checkAuthority(datacenter string) (model.CARoots, error) {
	roots, err := w.authorities.Roots(datacenter)
	if err != nil {
		return nil, err
	}
	// Only operators may read the health of an authority, and one that is off has none. The roots tell most.
	status, err := w.authorities.Authority(datacenter)
	if err != nil && !errors.Is(err, model.ErrDenied) && !errors.Is(err, model.ErrUnsupported) {
		return nil, err
	}
	configure := muster("connect", "ca", "set-config", "-datacenter", datacenter, "-config-file", "FILE")
	switch active := roots.Active(); {
	case active == nil:
		return nil, w.wrong(muster("doctor", "-datacenter", datacenter), "%s has no certificate authority: %s",
			datacenter, cmp.Or(status.UpkeepError, "its servers need connect.enabled, and a provider that works"))
	case w.Now.After(active.NotAfter):
		return nil, w.wrong(configure, "The root of %s expired at %s", datacenter, active.NotAfter.UTC().Format(time.RFC3339))
	case status.SignError != "":
		// Proxies that hold a certificate go on until it expires, so this need not be the cause.
		w.add(Unknown, configure, "The authority of %s cannot sign, so a proxy that has no valid certificate gets none: %s", datacenter, status.SignError)
	}
	return roots, nil
}
