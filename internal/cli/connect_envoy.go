package cli

import (
	"flag"
	"net"
	"strconv"
	"strings"
	"time"

	"muster/internal/mesh/plan"
)

var _ = register(command{
	name:     "connect envoy",
	args:     "[ENVOY_OPTION...]",
	synopsis: "Run Muster's own proxy, in place of Envoy",
	help: `Muster does not serve Envoy. This command takes Consul's options and runs what
'connect proxy' runs, so that existing units and jobs work. Of Envoy's own
options, after --, it honours the log level and the drain time.`,
	reach: toAgent,
	setup: connectEnvoyCommand,
})

func connectEnvoyCommand(flags *flag.FlagSet) action {
	run := newProxyRun(flags, defaultAdminAddress)
	var gateway gatewayFlags
	flags.StringVar(&gateway.service, "service", "", "The gateway's service `name`")
	flags.StringVar(&gateway.address, "address", "", "The gateway's `address` in this datacenter, as host:port or a go-sockaddr template")
	flags.StringVar(&gateway.wanAddress, "wan-address", "", "The gateway's `address` for other datacenters")
	flags.DurationVar(&gateway.deregisterAfter, "deregister-after-critical", 0, "Deregister the gateway once its check has failed for this long")
	gateway.bindAddresses = mapFlag(flags, "bind-address", "A name and an address for the gateway to listen on, in place of -address")
	registers := flags.Bool("register", false, "Register the gateway with the agent first")
	meshGateway := flags.Bool("mesh-gateway", false, "The same as -gateway=mesh")
	exposesServers := flags.Bool("expose-servers", false, "Not supported: servers do not federate through mesh gateways")
	printsBootstrap := flags.Bool("bootstrap", false, "Print a file for 'connect proxy -bootstrap-file', which holds the token, and exit")
	readyHost := flags.String("envoy-ready-bind-address", "", "The `host` on which to serve /ready")
	readyPort := flags.Int("envoy-ready-bind-port", 0, "The `port` on which to serve /ready")
	flags.StringVar(&run.MetricsPath, "prometheus-scrape-path", "", "The `path` of the metrics at envoy_prometheus_bind_addr (default /metrics)")
	flags.StringVar(&run.MetricsTLS.CertFile, "prometheus-cert-file", "", "The certificate `file` to serve those metrics with")
	flags.StringVar(&run.MetricsTLS.KeyFile, "prometheus-key-file", "", "The key `file` of that certificate")
	flags.StringVar(&run.MetricsTLS.CAFile, "prometheus-ca-file", "", "A `file` of authorities for scrapers' certificates")
	flags.StringVar(&run.MetricsTLS.CAPath, "prometheus-ca-path", "", "A `directory` of authorities for scrapers' certificates")
	ignored := declareEnvoyOnlyFlags(flags)

	return func(c *call) error {
		if *exposesServers {
			return usageErrorf("-expose-servers is not supported: Muster's servers reach other datacenters' servers directly")
		}
		if *meshGateway {
			run.gateway = plan.MeshGateway
		}
		if err := run.chooseRegistered(gateway.service); err != nil {
			return err
		}
		switch {
		case run.Request == plan.Request{}:
			return usageErrorf("Name the proxy with -sidecar-for, -proxy-id or -gateway")
		case *registers && run.gateway == "":
			return usageErrorf("-register needs -gateway")
		case (*readyHost == "") != (*readyPort == 0):
			return usageErrorf("-envoy-ready-bind-address and -envoy-ready-bind-port go together")
		case *readyHost != "":
			run.ReadyAddresses = append(run.ReadyAddresses, net.JoinHostPort(*readyHost, strconv.Itoa(*readyPort)))
		}
		if err := gateway.apply(run, *registers); err != nil {
			return err
		}
		unused := append(ignored(c), run.takeEnvoyOptions(c.args)...)
		if len(unused) > 0 {
			c.warnf("Ignoring what only Envoy has a use for: %s", strings.Join(unused, " "))
		}
		if !*printsBootstrap {
			c.warnf("Running Muster's own proxy in place of Envoy.")
			return run.serve(c)
		}
		if run.registration != nil {
			if err := run.register(c); err != nil {
				return err
			}
		}
		return run.printBootstrap(c)
	}
}

// declareEnvoyOnlyFlags returns a function that lists those of them that were given.
func declareEnvoyOnlyFlags(flags *flag.FlagSet) func(*call) []string {
	const usage = "Ignored, since it is for Envoy"
	valued := []string{"envoy-binary", "envoy-version", "admin-access-log-path", "prometheus-backend-port", "node-name"}
	switches := []string{"no-central-config", "ignore-envoy-compatibility", "enable-config-gen-logging", "omit-deprecated-tags"}
	for _, name := range valued {
		flags.String(name, "", usage)
	}
	for _, name := range switches {
		flags.Bool(name, false, usage)
	}
	return func(c *call) (given []string) {
		for _, name := range append(valued, switches...) {
			if c.given(name) {
				given = append(given, "-"+name)
			}
		}
		return given
	}
}

// takeEnvoyOptions applies those that have a meaning here, and returns the others.
func (r *proxyRun) takeEnvoyOptions(options []string) (unused []string) {
	for at := 0; at < len(options); at++ {
		name, value, joined := strings.Cut(options[at], "=")
		if name != "-l" && name != "--log-level" && name != "--drain-time-s" {
			unused = append(unused, options[at])
			continue
		}
		if !joined && at+1 < len(options) {
			at++
			value = options[at]
		}
		seconds, err := strconv.Atoi(value)
		switch {
		case name == "--drain-time-s" && err == nil:
			r.DrainTimeout = time.Duration(seconds) * time.Second
		case name == "--drain-time-s":
			unused = append(unused, name, value)
		case value == "critical", value == "off":
			r.LogLevel = "error"
		default:
			r.LogLevel = value
		}
	}
	return unused
}
