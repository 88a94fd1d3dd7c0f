package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// The types of check that an agent runs, as the API shows them.
const (
	CheckHTTP        = "http"
	CheckTCP         = "tcp"
	CheckUDP         = "udp"
	CheckGRPC        = "grpc"
	CheckH2Ping      = "h2ping"
	CheckDocker      = "docker"
	CheckScript      = "script"
	CheckTTL         = "ttl"
	CheckAlias       = "alias"
	CheckMaintenance = "maintenance"
)

// Types returns every type of check that the probe has settings for. Only the
// first is run: Consul accepts a definition with several, so real files have them.
func (p Probe) Types() []string {
	command := len(p.Args)+len(p.ScriptArgs) > 0
	var types []string
	for _, candidate := range []struct {
		name string
		set  bool
	}{
		{CheckHTTP, p.HTTP != ""},
		{CheckTCP, p.TCP != ""},
		{CheckUDP, p.UDP != ""},
		{CheckGRPC, p.GRPC != ""},
		{CheckH2Ping, p.H2PING != ""},
		{CheckDocker, p.DockerContainerID != ""},
		{CheckScript, command && p.DockerContainerID == ""},
		{CheckTTL, p.TTL != 0},
		{CheckAlias, p.AliasNode != "" || p.AliasService != ""},
	} {
		if candidate.set {
			types = append(types, candidate.name)
		}
	}
	return types
}

// Type returns the type of check that the probe runs, or "" if it names none.
func (p Probe) Type() string {
	if types := p.Types(); len(types) > 0 {
		return types[0]
	}
	return ""
}

// RunsCommand reports whether the probe starts a program, which agents allow
// only when configured to.
func (p Probe) RunsCommand() bool {
	kind := p.Type()
	return kind == CheckScript || kind == CheckDocker
}

// Target returns the host and port, container or alias that the probe asks. Results
// for one target say nothing of another.
func (p Probe) Target() string {
	switch p.Type() {
	case CheckHTTP:
		if address, err := url.Parse(p.HTTP); err == nil {
			return address.Host
		}
	case CheckAlias:
		return strings.ToLower(p.AliasNode) + "/" + p.AliasService
	}
	grpc, _, _ := strings.Cut(p.GRPC, "/")
	return cmp.Or(p.TCP, p.UDP, grpc, p.H2PING, p.DockerContainerID)
}

func (p Probe) validate() error {
	kind := p.Type()
	switch {
	case min(p.Interval, p.Timeout, p.TTL, p.DeregisterCriticalServiceAfter) < 0:
		return errors.New("Interval, Timeout, TTL and DeregisterCriticalServiceAfter cannot be negative")
	case kind == "":
		return errors.New("set one of HTTP, TCP, UDP, GRPC, H2PING, Args, AliasService or AliasNode, or a TTL over 0")
	case p.Interval > 0 && p.TTL > 0:
		return errors.New("Interval and TTL cannot both be specified")
	case kind == CheckAlias && p.Interval > 0:
		return errors.New("Interval cannot be set for alias checks")
	case kind != CheckAlias && kind != CheckTTL && p.Interval == 0:
		return fmt.Errorf("Interval must be > 0 for %s checks", kind)
	}
	switch kind {
	case CheckHTTP:
		return ValidateRequest("HTTP", p.HTTP, p.Method, p.Header)
	case CheckTCP:
		return validateHostPort("TCP", p.TCP)
	case CheckUDP:
		return validateHostPort("UDP", p.UDP)
	case CheckH2Ping:
		return validateHostPort("H2PING", p.H2PING)
	case CheckGRPC:
		address, _, _ := strings.Cut(p.GRPC, "/")
		return validateHostPort("GRPC", address)
	case CheckScript, CheckDocker:
		if len(p.Args) == 0 || p.Args[0] == "" {
			return errors.New("Args must start with the program to run")
		}
	}
	return nil
}

// ValidateRequest checks an HTTP request that a user describes, whose URL is in
// the named field.
func ValidateRequest(field, address, method string, header map[string][]string) error {
	target, err := url.Parse(address)
	if err != nil {
		// Without the parser's error, which quotes parts that may be a password.
		return fmt.Errorf("%s is not a URL: check its port, and percent-encode spaces and the punctuation in a password", field)
	}
	if target.Scheme != "http" && target.Scheme != "https" || target.Host == "" {
		return fmt.Errorf("%s must be a URL that starts with http:// or https:// and names a host", field)
	}
	// Methods and header names share one grammar.
	if method != "" && !httpguts.ValidHeaderFieldName(method) {
		return fmt.Errorf("Method %q is not an HTTP method", method)
	}
	for name, values := range header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(values, "")) {
			return fmt.Errorf("Header %q has characters that HTTP does not allow", name)
		}
	}
	return nil
}

func validateHostPort(field, address string) error {
	if strings.ContainsAny(address, "@?") { // not quoted, since those come with secrets
		return fmt.Errorf("%s must be a host and a port alone, such as localhost:8080", field)
	}
	if _, port := SplitHostPort(address); port == "" {
		return fmt.Errorf("%s is %q and must be a host and a port, such as localhost:8080", field, address)
	}
	return nil
}
