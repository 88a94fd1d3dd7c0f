package diagnose

import "fmt"

// UpstreamDenied is the finding of upstreams that no intention allows.
const UpstreamDenied Code = "upstream-denied"

// A DeniedUpstream is a service that a proxy is set up to call, and that refuses all of its traffic.
type DeniedUpstream struct {
	Source      string
	Upstream    string
	Destination string // where the upstream's discovery chain leads
	ByDefault   bool   // no intention covers the two
}

func deniedUpstreams(denied []DeniedUpstream) []Finding {
	if len(denied) == 0 {
		return nil
	}
	pairs := make([]string, len(denied))
	for i, d := range denied {
		pairs[i] = d.Source + " => " + d.Destination
	}
	first := denied[0]
	command := quote("muster", "connect", "explain", first.Source, first.Upstream)
	if first.ByDefault {
		command = quote("muster", "intention", "create", first.Source, first.Destination)
	}
	return []Finding{{
		Code: UpstreamDenied, Severity: Warning, Nodes: []string{}, Command: command,
		Summary: fmt.Sprintf("No intention allows %s: %s", count(len(denied), "upstream", "upstreams"), and(pairs)),
		Detail: fmt.Sprintf("The proxy of %s offers %s to its application, and every call is refused. "+
			"If the calls are wanted, allow them. Otherwise take the upstream out of the proxy's registration.", first.Source, first.Upstream),
	}}
}
