package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/hashicorp/go-sockaddr/template"
)

// An addressDetector chooses what to advertise for a wildcard bind address.
type addressDetector func(wildcard netip.Addr) (netip.Addr, error)

func (d *draft) resolveAddresses(detect addressDetector) error {
	if err := d.resolveCluster(detect); err != nil {
		return err
	}
	var httpErr, httpsErr, dnsErr, recursorErr error
	d.HTTP.Listeners, httpErr = d.listeners("addresses.http", d.httpAddr, d.ports.http)
	d.HTTP.TLSListeners, httpsErr = d.listeners("addresses.https", d.httpsAddr, d.ports.https)
	d.DNS.Listeners, dnsErr = d.dnsListeners()
	d.DNS.Recursors, recursorErr = resolveRecursors(d.DNS.Recursors)
	return cmp.Or(httpErr, httpsErr, dnsErr, recursorErr, d.resolveGRPC(),
		resolveJoins("start_join", &d.LAN.StartJoin), resolveJoins("retry_join", &d.LAN.RetryJoin),
		resolveJoins("start_join_wan", &d.WAN.StartJoin), resolveJoins("retry_join_wan", &d.WAN.RetryJoin))
}

// resolveCluster settles the addresses of RPC and gossip.
func (d *draft) resolveCluster(detect addressDetector) error {
	var failure error
	resolve := func(key, setting string, fallback netip.Addr) netip.Addr {
		if setting == "" {
			return fallback
		}
		addr, err := resolveOne(setting)
		if err == nil && addr.IsUnspecified() && strings.HasPrefix(key, "advertise") {
			err = fmt.Errorf("other agents cannot reach %s", addr)
		}
		if err != nil && failure == nil {
			failure = fmt.Errorf("%s: %w", key, err)
		}
		return addr
	}
	bind := resolve("bind_addr", d.bindAddr, netip.IPv4Unspecified())
	lan := resolve("advertise_addr", d.lan.advertise, bind)
	if failure == nil && lan.IsUnspecified() {
		lan, failure = detect(lan)
	}
	wan := resolve("advertise_addr_wan", d.wan.advertise, lan)

	at := func(addr netip.Addr, port int) netip.AddrPort { return netip.AddrPortFrom(addr, uint16(port)) }
	d.RPC.Bind, d.RPC.Advertise = at(bind, d.ports.server), at(lan, d.ports.server)
	d.LAN.Bind, d.LAN.Advertise = at(resolve("serf_lan", d.lan.bind, bind), d.lan.port), at(lan, d.lan.port)
	if d.Server && d.wan.port > 0 {
		d.WAN.Bind, d.WAN.Advertise = at(resolve("serf_wan", d.wan.bind, bind), d.wan.port), at(wan, d.wan.port)
	}

	var none netip.Addr
	return cmp.Or(
		d.tag("lan", lan, resolve("advertise_addr_ipv4", d.lan.advertiseIPv4, none), resolve("advertise_addr_ipv6", d.lan.advertiseIPv6, none)),
		d.tag("wan", wan, resolve("advertise_addr_wan_ipv4", d.wan.advertiseIPv4, none), resolve("advertise_addr_wan_ipv6", d.wan.advertiseIPv6, none)),
		failure)
}

// tag records a pool's tagged addresses. Either of v4 and v6 may be missing.
func (d *draft) tag(pool string, advertised, v4, v6 netip.Addr) error {
	if v4.Is6() || v6.Is4() {
		return fmt.Errorf("an advertise_addr key for the %s has an address of the wrong IP version", strings.ToUpper(pool))
	}
	if d.Node.TaggedAddresses == nil {
		d.Node.TaggedAddresses = map[string]string{}
	}
	d.Node.TaggedAddresses[pool] = advertised.String()
	for _, addr := range []netip.Addr{advertised, v4, v6} {
		if addr.Is4() {
			d.Node.TaggedAddresses[pool+"_ipv4"] = addr.String()
		} else if addr.Is6() {
			d.Node.TaggedAddresses[pool+"_ipv6"] = addr.String()
		}
	}
	return nil
}

// listeners returns where a client interface listens: at its own setting, or else at client_addr.
func (d *draft) listeners(key, setting string, port int) ([]Listener, error) {
	if port <= 0 {
		return nil, nil
	}
	if setting == "" {
		key, setting = "client_addr", d.clientAddr
	}
	words, err := expand(setting)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	var listeners []Listener
	for _, word := range words {
		if path, ok := strings.CutPrefix(word, "unix://"); ok {
			listeners = append(listeners, Listener{"unix", path})
			continue
		}
		addr, err := parseIP(word)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		listeners = append(listeners, Listener{"tcp", netip.AddrPortFrom(addr, uint16(port)).String()})
	}
	return distinct(listeners), nil
}

func (d *draft) dnsListeners() ([]netip.AddrPort, error) {
	listeners, err := d.listeners("addresses.dns", d.dnsAddr, d.ports.dns)
	var addrs []netip.AddrPort
	for _, listener := range listeners {
		if listener.Network == "unix" {
			return nil, errors.New("DNS cannot listen on a Unix socket: set addresses.dns to an IP address")
		}
		addrs = append(addrs, netip.MustParseAddrPort(listener.Address))
	}
	return addrs, err
}

func resolveRecursors(settings []string) ([]string, error) {
	var recursors []string
	for _, setting := range settings {
		words, err := expand(setting)
		if err != nil {
			return nil, fmt.Errorf("recursors: %w", err)
		}
		for _, word := range words {
			if _, _, err := net.SplitHostPort(word); err != nil {
				word = net.JoinHostPort(strings.Trim(word, "[]"), "53")
			}
			recursors = append(recursors, word)
		}
	}
	return distinct(recursors), nil
}

// resolveJoins expands templates only. Names are looked up at each attempt to join.
func resolveJoins(key string, addresses *[]string) error {
	var resolved []string
	for _, address := range *addresses {
		if !strings.Contains(address, "{{") {
			resolved = append(resolved, address)
			continue
		}
		words, err := expand(address)
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		resolved = append(resolved, words...)
	}
	*addresses = distinct(resolved)
	return nil
}

// expand runs a go-sockaddr template, if setting is one, and splits the result into words.
func expand(setting string) ([]string, error) {
	if !strings.Contains(setting, "{{") {
		return strings.Fields(setting), nil
	}
	result, err := template.Parse(setting)
	if err == nil && strings.TrimSpace(result) == "" {
		err = fmt.Errorf("the template %q matches no address", setting)
	}
	return strings.Fields(result), err
}

func resolveOne(setting string) (netip.Addr, error) {
	words, err := expand(setting)
	if err != nil {
		return netip.Addr{}, err
	}
	if len(words) != 1 {
		return netip.Addr{}, fmt.Errorf("expected one address, got %s", strings.Join(words, " and "))
	}
	return parseIP(words[0])
}

func parseIP(s string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(strings.Trim(s, "[]"))
	if err != nil {
		return addr, fmt.Errorf("invalid IP address %q", s)
	}
	return addr.Unmap(), nil
}

// distinct drops repeats and zero values, and keeps the order.
func distinct[T comparable](values []T) []T {
	var zero T
	seen := map[T]bool{zero: true}
	return slices.DeleteFunc(values, func(value T) bool {
		repeat := seen[value]
		seen[value] = true
		return repeat
	})
}
