package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/hashicorp/consul/api"
)

// A bootstrap is what "connect envoy -bootstrap" prints: all that the proxy needs to start on
// another filesystem, such as a Nomad task's.
type bootstrap struct {
	// MusterProxy is the version of this format.
	MusterProxy int
	proxySettings
	HTTPAddress string
	HTTPCAPEM   string `json:",omitzero"`
	Token       string `json:",omitzero"`
	// These apply to both ways to the agent. A key is named, never copied.
	TLSServerName string `json:",omitzero"`
	ClientCert    string `json:",omitzero"`
	ClientKey     string `json:",omitzero"`
	SkipVerify    bool   `json:",omitzero"`
}

const bootstrapVersion = 1

func (r *proxyRun) printBootstrap(c *call) error {
	secure := c.config.TLSConfig
	if err := r.GRPC.resolve(secure); err != nil {
		return err
	}
	b := bootstrap{MusterProxy: bootstrapVersion, proxySettings: r.proxySettings, Token: c.config.Token}
	b.HTTPAddress = c.config.Scheme + "://" + c.config.Address + c.config.PathPrefix
	if c.overUnixSocket() {
		b.HTTPAddress = "unix://" + c.config.Address
	}
	overHTTPS := r.GRPC.Address == "" && c.config.Scheme == "https"
	if overHTTPS {
		var err error
		if b.HTTPCAPEM, err = readAuthorities(secure.CAFile, secure.CAPath); err != nil {
			return err
		}
		b.ClientCert, b.ClientKey = secure.CertFile, secure.KeyFile
	}
	if overHTTPS || r.GRPC.TLS {
		b.TLSServerName, b.SkipVerify = secure.Address, secure.InsecureSkipVerify
	}
	return c.printJSON(b)
}

// readBootstrap takes the run's settings, and the way to the agent, from a file. Flags for the
// log, the drain, the admin port and the gRPC address win over it.
func (r *proxyRun) readBootstrap(c *call, path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("Error reading the bootstrap file: %w", err)
	}
	var b bootstrap
	if err := json.Unmarshal(text, &b); err != nil {
		return fmt.Errorf("Error reading %s: %w", path, err)
	}
	if b.MusterProxy != bootstrapVersion {
		return fmt.Errorf("Error reading %s: it was not printed by this version's 'connect envoy -bootstrap'", path)
	}
	if c.given("log-level") {
		b.LogLevel = r.LogLevel
	}
	if c.given("drain-timeout") {
		b.DrainTimeout = r.DrainTimeout
	}
	if c.given("admin-bind") {
		b.AdminAddress = r.AdminAddress
	}
	b.GRPC.Address = cmp.Or(r.GRPC.Address, b.GRPC.Address)
	r.proxySettings = b.proxySettings
	given := c.config.TLSConfig
	c.config = &api.Config{Address: b.HTTPAddress, Token: b.Token, TLSConfig: api.TLSConfig{
		CAPem:              []byte(b.HTTPCAPEM),
		Address:            b.TLSServerName,
		CertFile:           cmp.Or(given.CertFile, b.ClientCert),
		KeyFile:            cmp.Or(given.KeyFile, b.ClientKey),
		InsecureSkipVerify: b.SkipVerify,
	}}
	return c.open()
}

// overUnixSocket tells by the address, from which the client has taken the scheme.
func (c *connection) overUnixSocket() bool { return strings.Contains(c.config.Address, "/") }
