package feed

import (
	"net"
	"slices"

	"muster/internal/model"
)

// checkSources adds this machine's addresses to those given, for a proxy that serves checks.
// A probe of a container comes from the address of its bridge, which may be newer than the agent.
func checkSources(given []string, proxy *model.Service) []string {
	if !slices.ContainsFunc(proxy.ProxyConfig().Expose.Paths, func(path model.ExposePath) bool { return path.ParsedFromCheck }) {
		return given
	}
	sources := slices.Clone(given)
	addresses, _ := net.InterfaceAddrs() // without them, those given still count
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			sources = append(sources, network.IP.String())
		}
	}
	return sources
}
