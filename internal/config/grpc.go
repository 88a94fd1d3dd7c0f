package config

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// GRPC is the two gRPC ports.
type GRPC struct {
	Plain, TLS GRPCPort

	KeepaliveInterval time.Duration // the silence after which a caller is pinged
	KeepaliveTimeout  time.Duration // how long it has to answer
}

// GRPCPort is where one of the gRPC ports listens.
type GRPCPort struct {
	Port      int
	Listeners []Listener // empty while it is off
	// Optional is set for a port that nobody asked for. The agent starts without it if it is taken.
	Optional bool
}

const (
	defaultGRPCPort    = 8502 // with -dev
	defaultGRPCTLSPort = 8503 // on servers
)

var defaultGRPC = GRPC{
	Plain: GRPCPort{Port: -1}, TLS: GRPCPort{Port: -1}, KeepaliveInterval: 30 * time.Second, KeepaliveTimeout: 20 * time.Second,
}

func (d *draft) grpcKeys() []key {
	// The agent makes no gRPC connections, so there is nothing for verify_outgoing to do.
	tlsKeys := slices.DeleteFunc(tlsPortKeys("tls.grpc.", &d.TLS.GRPC), func(k key) bool { return k.name == "tls.grpc.verify_outgoing" })
	return slices.Concat(tlsKeys, []key{
		{"tls.grpc.use_auto_cert", one(boolean, &d.TLS.GRPCAutoCert)},
		{"addresses.grpc", one(word, &d.grpcAddr)},
		{"addresses.grpc_tls", one(word, &d.grpcTLSAddr)},
		{"ports.grpc", one(port, &d.GRPC.Plain.Port)},
		{"ports.grpc_tls", one(port, &d.GRPC.TLS.Port)},
		orDefault(d, "performance.grpc_keepalive_interval", positive, &d.GRPC.KeepaliveInterval),
		orDefault(d, "performance.grpc_keepalive_timeout", positive, &d.GRPC.KeepaliveTimeout),
	})
}

// resolveGRPC comes after the other listeners have been resolved.
func (d *draft) resolveGRPC() error {
	plain, secure := &d.GRPC.Plain, &d.GRPC.TLS
	if d.Dev && !d.isSet("ports.grpc") && !d.usesPort(defaultGRPCPort) {
		plain.Port, plain.Optional = defaultGRPCPort, true
	}
	if d.Server && !d.isSet("ports.grpc_tls") && !d.usesPort(defaultGRPCTLSPort) {
		secure.Port, secure.Optional = defaultGRPCTLSPort, true
	}
	// The TLS port follows HTTPS if there is any.
	httpsKey, httpsAddr := "addresses.http", d.httpAddr
	if d.ports.https > 0 {
		httpsKey, httpsAddr = "addresses.https", d.httpsAddr
	}
	err := cmp.Or(
		d.placeGRPC(plain, "addresses.grpc", d.grpcAddr, "addresses.http", d.httpAddr),
		d.placeGRPC(secure, "addresses.grpc_tls", d.grpcTLSAddr, httpsKey, httpsAddr))
	d.skipUnusedDefaults()
	d.keepHTTPSVerification()
	return err
}

// usesPort reports whether the configuration gives a port's number to anything.
func (d *draft) usesPort(number int) bool {
	return slices.Contains([]int{
		d.ports.http, d.ports.https, d.ports.dns, d.ports.server, d.lan.port, d.wan.port, d.GRPC.Plain.Port, d.GRPC.TLS.Port,
	}, number)
}

// placeGRPC puts a port at its own addresses, or else at the IP addresses of the HTTP API.
func (d *draft) placeGRPC(port *GRPCPort, key, setting, httpKey, httpSetting string) (err error) {
	if setting != "" {
		port.Listeners, err = d.listeners(key, setting, port.Port)
		return err
	}
	// An API with no port and no address of its own gives no place to follow.
	if port.Optional && len(d.HTTP.Listeners)+len(d.HTTP.TLSListeners) == 0 {
		return nil
	}
	port.Listeners, err = d.listeners(httpKey, httpSetting, port.Port)
	port.Listeners = slices.DeleteFunc(port.Listeners, isSocket)
	// Where only a socket's permissions guard the API, a port opens only if it was asked for.
	if err == nil && len(port.Listeners) == 0 && !port.Optional {
		port.Listeners, err = d.listeners(key, "", port.Port)
		port.Listeners = slices.DeleteFunc(port.Listeners, isSocket)
	}
	return err
}

func isSocket(l Listener) bool { return l.Network == "unix" }

// skipUnusedDefaults gives the default port HTTPS's files in place of those in tls.defaults that both
// other ports override. Nothing else reads those, so they may not exist.
func (d *draft) skipUnusedDefaults() {
	if !d.GRPC.TLS.Optional {
		return
	}
	grpc, https, rpc := &d.TLS.GRPC, d.TLS.HTTPS, d.TLS.RPC
	unused := func(key string, file func(TLSPort) string) bool {
		return !d.isSet("tls.grpc."+key) && !slices.Contains([]string{"", file(https), file(rpc)}, file(*grpc))
	}
	if unused("cert_file", func(p TLSPort) string { return p.CertFile }) || unused("key_file", func(p TLSPort) string { return p.KeyFile }) {
		grpc.CertFile, grpc.KeyFile = https.CertFile, https.KeyFile
	}
	if unused("ca_file", func(p TLSPort) string { return p.CAFile }) {
		grpc.CAFile = https.CAFile
	}
	if unused("ca_path", func(p TLSPort) string { return p.CAPath }) {
		grpc.CAPath = https.CAPath
	}
}

// keepHTTPSVerification stops the default port from being a way round HTTPS's demand for certificates.
func (d *draft) keepHTTPSVerification() {
	grpc, https := &d.TLS.GRPC, d.TLS.HTTPS
	if !d.GRPC.TLS.Optional || len(d.HTTP.TLSListeners) == 0 || !https.VerifyIncoming || d.isSet("tls.grpc.verify_incoming") {
		return
	}
	grpc.VerifyIncoming = true
	if !d.isSet("tls.grpc.ca_file") && !d.isSet("tls.grpc.ca_path") {
		grpc.CAFile, grpc.CAPath = https.CAFile, https.CAPath
	}
}

func (d *draft) grpcFaults() []rule {
	port, settings := d.GRPC.TLS, d.TLS.GRPC
	asked := len(port.Listeners) > 0 && !port.Optional
	return []rule{
		{asked && settings.VerifyIncoming && cmp.Or(settings.CAFile, settings.CAPath) == "", "verify_incoming for gRPC needs ca_file or ca_path"},
	}
}

func (d *draft) grpcWarnings() []rule {
	plain, secure := d.GRPC.Plain, d.GRPC.TLS
	nowhere := func(p GRPCPort) bool { return p.Port > 0 && !p.Optional && len(p.Listeners) == 0 }
	hasCert := d.TLS.GRPC.CertFile != "" || d.TLS.GRPCAutoCert && !d.Server
	return []rule{
		{nowhere(plain), "ports.grpc has no IP address to listen at: set addresses.grpc"},
		{nowhere(secure), "ports.grpc_tls has no IP address to listen at: set addresses.grpc_tls"},
		{d.grpcAddr != "" && plain.Port <= 0, "addresses.grpc has no effect until ports.grpc is set"},
		{d.grpcTLSAddr != "" && secure.Port <= 0, "addresses.grpc_tls has no effect until ports.grpc_tls is set"},
		{len(secure.Listeners) > 0 && !secure.Optional && !hasCert && (!d.Server || d.CA.NoPeering),
			"ports.grpc_tls has no cert_file, so its handshakes will fail; a client can set tls.grpc.use_auto_cert"},
		{len(plain.Listeners) > 0 && len(secure.Listeners) == 0 && d.isSet("tls.grpc.cert_file"),
			"tls.grpc has no effect on ports.grpc, which is never encrypted: set ports.grpc_tls"},
	}
}

// Debug returns the ports as /v1/agent/self shows them, where Nomad looks for them.
func (g GRPC) Debug() map[string]any {
	return map[string]any{
		"GRPCPort": g.Plain.number(), "GRPCAddrs": listenerURLs(g.Plain.Listeners),
		"GRPCTLSPort": g.TLS.number(), "GRPCTLSAddrs": listenerURLs(g.TLS.Listeners),
	}
}

// number returns -1 for a port that is off.
func (p GRPCPort) number() int {
	if len(p.Listeners) == 0 {
		return -1
	}
	return p.Port
}

// Exposed returns the port's addresses beyond loopback.
func (p GRPCPort) Exposed() (addresses []string) {
	for _, listener := range p.Listeners {
		if addr, err := netip.ParseAddrPort(listener.Address); err == nil && !addr.Addr().IsLoopback() {
			addresses = append(addresses, listener.Address)
		}
	}
	return addresses
}
