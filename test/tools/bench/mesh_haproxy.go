//go:build linux

package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

var haproxy = flag.String("haproxy", "haproxy", "the HAProxy `binary`; empty leaves HAProxy out")

const haproxyConfig = `global
  maxconn 2000
defaults
  mode %s
  timeout connect 5s
  timeout client 1m
  timeout server 1m
listen hop
  bind %s
  server next %s
`

// startHAProxy joins two HAProxy processes by mutual TLS, on the leaves of Muster's sidecars.
// But for its timeouts, it has its defaults.
func (m *mesh) startHAProxy(mode, client, server string) (*hops, error) {
	roots, _, err := m.agent.api.Agent().ConnectCARoots(nil)
	if err != nil {
		return nil, err
	}
	files := map[string]string{"roots": roots.Roots[0].RootCertPEM}
	for _, service := range []string{client, server} {
		leaf, _, err := m.agent.api.Agent().ConnectCALeaf(service, nil)
		if err != nil {
			return nil, err
		}
		files[service] = strings.TrimSpace(leaf.CertPEM) + "\n" + leaf.PrivateKeyPEM
	}
	path := func(name string) string { return filepath.Join(m.dir, mode+"-"+name) }
	mutual := func(address, service string) string {
		return fmt.Sprintf("%s ssl crt %s ca-file %s verify required", address, path(service), path("roots"))
	}
	h := &hops{address: meshAddr(m.newPort())}
	between := meshAddr(m.newPort())
	files["first"] = fmt.Sprintf(haproxyConfig, mode, h.address, mutual(between, client))
	files["second"] = fmt.Sprintf(haproxyConfig, mode, mutual(between, server), m.app)
	for name, text := range files {
		if err := os.WriteFile(path(name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	for _, name := range []string{"first", "second"} {
		d, err := m.start(*haproxy, "-db", "-f", path(name))
		if err != nil {
			return nil, err
		}
		h.proxies = append(h.proxies, d)
	}
	return h, nil
}
