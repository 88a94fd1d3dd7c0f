package config

import (
	"strings"
	"testing"
)

func TestWhereTheGRPCPortsListen(t *testing.T) {
	show := func(p GRPCPort) string {
		text := strings.ReplaceAll(strings.Join(listenerURLs(p.Listeners), ","), "tcp://", "")
		if p.Optional && text != "" {
			return text + "?"
		}
		return text
	}
	const both = `ports { grpc = 1, grpc_tls = 2 }, `
	for settings, want := range map[string]string{
		``:                                       " | ",
		`server = true`:                          " | 127.0.0.1:8503?",
		`server = true, ports { grpc_tls = -1 }`: " | ",
		`server = true, ports { https = 8503 }`:  " | ",
		`server = true, ports { grpc = 8503 }`:   "127.0.0.1:8503 | ",
		`server = true, ports { http = -1 }, client_addr = "0.0.0.0"`:   " | ",
		`server = true, addresses { http = "unix:///run/muster" }`:      " | ",
		both + `addresses { http = "unix:///run/muster" }`:              "127.0.0.1:1 | 127.0.0.1:2",
		both + `addresses { http = "unix:///run/muster 10.0.0.1" }`:     "10.0.0.1:1 | 10.0.0.1:2",
		both + `client_addr = "10.0.0.1 ::1"`:                           "10.0.0.1:1,[::1]:1 | 10.0.0.1:2,[::1]:2",
		both + `client_addr = "0.0.0.0", addresses { http = "::1" }`:    "[::1]:1 | [::1]:2",
		both + `ports { https = 3 }, addresses { https = "0.0.0.0" }`:   "127.0.0.1:1 | 0.0.0.0:2",
		both + `addresses { grpc = "unix:///a", grpc_tls = "0.0.0.0" }`: "unix:///a | 0.0.0.0:2",
	} {
		d, err := fromFlags("-hcl", settings)
		if err != nil {
			t.Fatalf("%s: %v", settings, err)
		}
		same(t, settings, show(d.GRPC.Plain)+" | "+show(d.GRPC.TLS), want)
	}
	dev := load(t, "-dev").GRPC
	same(t, "-dev", show(dev.Plain)+" | "+show(dev.TLS), "127.0.0.1:8502? | 127.0.0.1:8503?")
	refused(t, []string{"-grpc-port=8500"}, "gRPC address 127.0.0.1:8500 is already configured for HTTP")
}

func TestTheDefaultGRPCPortDemandsCertificatesIfHTTPSDoes(t *testing.T) {
	const base = `server = true, ports { https = 8501 }
		tls { defaults { cert_file = "c", key_file = "k", ca_file = "ca" }, https { verify_incoming = true, ca_file = "people" } }`
	got := load(t, "-hcl", base).TLS.GRPC
	same(t, "by default", []any{got.VerifyIncoming, got.CAFile}, []any{true, "people"})
	for _, choice := range []string{`ports { grpc_tls = 8503 }`, `tls { grpc { verify_incoming = false } }`} {
		same(t, choice, load(t, "-hcl", base, "-hcl", choice).TLS.GRPC.VerifyIncoming, false)
	}
}

func TestTheDefaultGRPCPortReadsNoFileThatNothingElseDoes(t *testing.T) {
	const base = `server = true, tls { defaults { cert_file = "gone", key_file = "gone", ca_file = "gone" }
		https { cert_file = "c", key_file = "k", ca_file = "ca" }, internal_rpc { cert_file = "r", key_file = "r", ca_file = "r" } }`
	files := func(p TLSPort) string { return p.CertFile + " " + p.KeyFile + " " + p.CAFile }
	same(t, "by default", files(load(t, "-hcl", base).TLS.GRPC), "c k ca")
	same(t, "when it is asked for", files(load(t, "-hcl", base, "-grpc-tls-port=8503").TLS.GRPC), "gone gone gone")
}

func TestGRPCSettingsWithNoEffectGetAWarning(t *testing.T) {
	for settings, want := range map[string]string{
		`addresses { grpc = "10.0.0.1" }`:                                         "until ports.grpc is set",
		`ports { grpc_tls = 8503 }`:                                               "its handshakes will fail",
		`ports { grpc = 8502 }, tls { grpc { cert_file = "c", key_file = "k" } }`: "never encrypted",
	} {
		d, err := fromFlags("-hcl", settings)
		if err != nil || len(d.warnings) != 1 || !strings.Contains(d.warnings[0], want) {
			t.Errorf("%s: %v, %+v", settings, err, d.warnings)
		}
	}
}
