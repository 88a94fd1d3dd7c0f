package entry

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

// named starts an entry of a kind, with a name that suits it.
func named(kind Kind) string {
	if specs[kind].onlyName != "" {
		return `Kind = "` + string(kind) + "\"\n"
	}
	return `Kind = "` + string(kind) + "\"\nName = \"web\"\n"
}

func TestBadEntriesAreRefusedWithTheFieldAndTheCause(t *testing.T) {
	for kind, cases := range map[Kind]map[string]string{
		KindProxyDefaults: {
			`Name = "other"`:                               `Name must be "global"`,
			`Config { protocol = "udp" }`:                  `Config.protocol must be one of tcp, http, http2, grpc, not "udp"`,
			`Config { envoy_public_listener_json = "{}" }`: "Config.envoy_public_listener_json could restrict traffic",
			`EnvoyExtensions = [{ Name = "builtin/lua" }]`: "EnvoyExtensions[0] could restrict traffic",
		},
		KindServiceDefaults: {
			`Protokoll = "http"`:                                              `unknown field "Protokoll"; did you mean "Protocol"?`,
			`Namespace = "team"`:                                              `Namespace "team" is a feature of Consul Enterprise`,
			`MaxInboundConnections = -1`:                                      "MaxInboundConnections must not be negative",
			`MaxRequestHeadersKB = 4294967297`:                                "expected a whole number from 0 to 4294967295",
			`Meta { version = 1.10 }`:                                         "Meta[version]",
			`Meta { a = "1" } Meta { a = "2" }`:                               `has "a" twice`,
			`Protocol = "http", Protocol = "tcp"`:                             `Protocol`,
			`RateLimits { InstanceLevel { RequestsPerSecond = 5 } }`:          "RateLimits could restrict traffic",
			`UpstreamConfig { Overrides = [{ Name = "a" }, { Name = "A" }] }`: `UpstreamConfig.Overrides[1].Name "A" is given twice`,
			`Destination { Addresses = ["*.example.com"], Port = 1 }`:         "Destination.Addresses[0]",
		},
		KindServiceResolver: {
			`DefaultSubset = "v1"`:                              `DefaultSubset names the subset "v1", which is not in Subsets`,
			`Subsets "V1" {}`:                                   "must be a DNS label",
			`Subsets "v1" { Filter = "==" }`:                    `Subsets["v1"].Filter: Invalid filter`,
			`ConnectTimeout = "-1s"`:                            "ConnectTimeout must not be negative",
			`ConnectTimeout = 15`:                               `ConnectTimeout needs a unit, as in "15s"`,
			`Redirect {}`:                                       "Redirect needs a Service",
			`Failover "*" {}`:                                   `Failover["*"] needs either Targets`,
			`Failover "*" { SamenessGroup = "g" }`:              `Failover["*"].SamenessGroup "g" is a feature`,
			`LoadBalancer { HashPolicies { SourceIP = true } }`: "LoadBalancer.HashPolicies need the policy ring_hash or maglev",
		},
		KindServiceSplitter: {
			`Splits = [{ Weight = 60 }, { Weight = 30, Service = "b" }]`:   "add up to 100, not 90",
			`Splits = [{ Weight = 50 }, { Weight = 50, Service = "web" }]`: `Splits[1] "web" is given twice`,
			`Splits = [{ Weight = "NaN" }]`:                                "Splits[0].Weight must be from 0 to 100",
		},
		KindServiceRouter: {
			`Routes { Match { HTTP { PathPrefix = "a" } } }`:                 `Routes[0].Match.HTTP.PathPrefix "a" must start with /`,
			`Routes { Match { HTTP { PathRegex = "(" } } }`:                  "Routes[0].Match.HTTP.PathRegex is invalid",
			`Routes { Match { HTTP { Header { Name = "a" } } } }`:            "Routes[0].Match.HTTP.Header[0] needs exactly one of",
			`Routes { Destination { PrefixRewrite = "/" } }`:                 "needs a match on PathExact or PathPrefix",
			`Routes { Destination { RequestHeaders { Set { a = "\n" } } } }`: `RequestHeaders.Set["a"] must not have a line break`,
		},
		KindMesh:             {`TLS { Incoming { TLSMaxVersion = "TLSv1_1" } }`: "TLS.Incoming.TLSMaxVersion must be at least TLSv1_2"},
		KindExportedServices: {`Services { Name = "a" }`: "Services[0].Consumers is required"},
		KindJWTProvider: {
			``: "JSONWebKeySet needs exactly one of Local and Remote",
			`JSONWebKeySet { Remote { URI = "file:///k" } }`: "must be an http or https URL",
		},
		KindIngressGateway: {
			`Listeners { Port = 1, Services { Name = "*" } }`: "Listeners[0].Services[0] needs an HTTP listener",
			`Listeners { Services { Name = "a" } }`:           "Listeners[0].Port must be from 1 to 65535",
		},
		KindTerminatingGateway: {`Services { Name = "a", CertFile = "c" }`: "needs all of CertFile, KeyFile and CAFile"},
		KindAPIGateway: {
			`Listeners = [{ Name = "a", Port = 1 }, { Name = "b", Port = 1 }]`:     "Listeners[1].Port 1 can be shared only by HTTP listeners",
			`Listeners { Port = 1, Default { JWT { Providers { Name = "p" } } } }`: "needs an HTTP protocol",
			`Listeners { Port = 1 } ExtAuthz { Enabled = true }`:                   "ExtAuthz could restrict traffic",
		},
		KindHTTPRoute:             {`Rules { Services { Name = "a", Filters { JWT { Providers { Name = "p" } } } } }`: "move it to the rule's Filters"},
		KindTCPRoute:              {`Services = [{ Name = "a" }, { Name = "b" }]`: "may have only one service"},
		KindInlineCertificate:     {`Certificate = "x", PrivateKey = "y"`: "must be a pair in PEM"},
		KindFileSystemCertificate: {`Certificate = "x", PrivateKey = "-----BEGIN\n"`: "use the kind inline-certificate"},
	} {
		for body, want := range cases {
			t.Run(string(kind), func(t *testing.T) {
				_, err := Parse(named(kind) + body)
				require.ErrorIs(t, err, model.ErrInvalid, body)
				require.ErrorContains(t, err, want, body)
			})
		}
	}
	for text, want := range map[string]string{
		``:                                     "does not contain a kind",
		`[]`:                                   "must be one object",
		`Kind = "service-default"`:             `did you mean "service-defaults"?`,
		`Kind = "service-defaults"`:            "Name is required",
		`Kind = "mesh", Key = hunter2`:         "text needs double quotes",
		`{"Kind":"service-router","Name":"*"}`: "must be an exact name",
		`{"Kind":"jwt-provider","Name":"a","Locations":[null]}`: "Locations[0] must not be null",
		`{"Kind":"service-defaults","Name":"a","name":"b"}`:     "given twice",
		`{"Kind":"service-defaults","Name":"a","Name":"b"}`:     "twice",
	} {
		_, err := Parse(text)
		require.ErrorContains(t, err, want, text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestHarmlessEnvoySettingsWarn(t *testing.T) {
	warnings := func(kind Kind, body string) string {
		return strings.Join(recordOf(t, named(kind)+body).Entry().Warnings(), "; ")
	}
	require.Empty(t, warnings(KindProxyDefaults, `Config { protocol = "http", envoy_prometheus_bind_addr = "127.0.0.1:9102" }`))
	require.Equal(t, "Config.envoy_tracing_json has no effect in Muster's proxy", warnings(KindProxyDefaults, `Config { envoy_tracing_json = "{}" }`))
	require.Contains(t, warnings(KindServiceDefaults, `EnvoyExtensions { Name = "builtin/otel-access-logging" }`), "EnvoyExtensions")
}

func TestAListenerWithSDSStillSpeaksTLS(t *testing.T) {
	gateway := recordOf(t, named(KindIngressGateway)+`Listeners { Port = 1, Services { Name = "a", TLS { SDS { CertResource = "c" } } } }`).Entry().(*IngressGateway)
	require.True(t, gateway.ListenerTLS(gateway.Listeners[0]).Enabled)
	require.Len(t, gateway.Warnings(), 1)
}
