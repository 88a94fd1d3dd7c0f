package explain

import (
	"cmp"
	"errors"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/model"
)

// checkIntentions asks what the proxy at the end of a branch would decide.
func (w *walk) checkIntentions(b *branch) error {
	c := cmp.Or(b.serving, &choice{Target: b.targets[0]})
	if c.Peer != "" {
		w.add(Unknown, w.askPeer(c), "The intentions of the peer %s decide. Run this in that cluster, with its name for this one", c.Peer)
		return nil
	}
	caller, normalization := w.caller(), intention.NormalizationOf(w.world.Entries(c.Datacenter))
	policy, err := w.policyOf(c.Address, normalization)
	if errors.Is(err, model.ErrDenied) {
		return w.checkWithoutRules(c)
	}
	if err != nil {
		return err
	}
	d := policy.Connection(caller)
	switch {
	case d.Cause != intention.CauseNeedsHTTP || !w.seesRequests(c):
	case b.request != nil:
		request := &intention.Request{Method: b.request.Method, Host: b.request.Header.Get("Host"), Header: b.request.Header}
		if request.Path, err = normalization.Path(b.request.Path); err != nil {
			return w.wrong(muster("connect", "explain", "-path", "PATH", w.caller().String(), w.Destination), "The proxy refuses the request: %v", err)
		}
		d = policy.Request(caller, request)
	case policy.Admits(caller):
		b.perRequest = true
		w.add(OK, muster("connect", "explain", "-path", "PATH", w.caller().String(), w.Destination), "%s judges each request from %s", c.Service, w.caller().String())
		return nil
	default:
		return w.wrong(editEntry(entry.KindServiceIntentions, c.Service), "No permission of the intention %s allows anything", d.Intention)
	}
	return w.report(d, c.Service)
}

func (w *walk) policyOf(target chain.Address, normalization intention.Normalization) (*intention.Policy, error) {
	target.Subset = ""
	if policy := w.policies[target]; policy != nil {
		return policy, nil
	}
	rules, err := w.world.Rules(target.Service, target.Datacenter)
	if err == nil {
		w.policies[target], err = intention.Compile(rules.About(w.caller()), normalization)
	}
	return w.policies[target], err
}

// seesRequests reports whether the end of a branch speaks HTTP. A native service asks only about connections.
func (w *walk) seesRequests(c *choice) bool {
	protocol := entry.Protocol(w.world.Entries(c.Datacenter), c.Service)
	if len(c.usable) > 0 {
		switch serving := c.usable[0].Service; serving.Kind {
		case "":
			return false
		case model.KindConnectProxy:
			protocol = cmp.Or(protocolIn(serving.ProxyConfig().Config), protocol)
		}
	}
	return entry.IsHTTP(protocol)
}

// checkWithoutRules tells only what `intention check` would.
func (w *walk) checkWithoutRules(c *choice) error {
	allowed, err := w.world.Connects(w.caller(), c.Service, c.Datacenter)
	switch {
	case err != nil:
		return err
	case allowed:
		w.ok("%s may connect to %s", w.caller().String(), c.Service)
	case w.seesRequests(c):
		w.unknown("%s may not send everything to %s. To learn if some requests pass, a token must be allowed to read its intentions", w.caller().String(), c.Service)
	default:
		return w.wrong(muster("intention", "create", "-replace", w.caller().String(), c.Service), "%s may not connect to %s", w.caller().String(), c.Service)
	}
	return nil
}

func (w *walk) report(d intention.Decision, service string) error {
	reason, mend := d.Reason(), editEntry(entry.KindServiceIntentions, service)
	switch d.Cause {
	case intention.CauseJWT:
		w.unknown("%s asks for a JWT with this request. It passes only with a valid one", service)
		return nil
	case intention.CauseDefault:
		reason, mend = "No intention covers "+w.caller().String()+" => "+service+", so the default policy decides", muster("intention", "create", w.caller().String(), service)
	case intention.CauseIntention:
		mend = muster("intention", "create", "-replace", w.caller().String(), service)
	case intention.CauseNeedsHTTP:
		reason += ", and " + service + " takes only TCP"
		mend = muster("intention", "create", "-replace", w.caller().String(), service)
	case intention.CauseAmbiguousPath:
		mend = muster("connect", "explain", "-path", "PATH", w.caller().String(), w.Destination)
	}
	if !d.Allowed {
		return w.wrong(mend, "Denied. %s", reason)
	}
	w.ok("Allowed. %s", reason)
	return nil
}
