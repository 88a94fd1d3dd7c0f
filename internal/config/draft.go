package config

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"time"

	"muster/internal/model"
)

// draft is a Config that is being built. It also holds the settings that are only used to work out
// others, and so have no field in Config.
type draft struct {
	Config
	warnings []string
	// meshFaults are warnings at a start, and errors elsewhere. See addWithoutMesh.
	meshFaults []error
	values     keyValues
	// source is the one whose value is being assigned.
	source string

	bindAddr, clientAddr         string
	httpAddr, httpsAddr, dnsAddr string
	grpcAddr, grpcTLSAddr        string
	lan, wan                     poolAddresses
	ports                        struct{ dns, http, https, server int }

	bootstrap     bool
	dnsUseCache   bool
	caSettings    block
	authorization authorizationKeys
	locality      model.Locality
	ec2           map[string]string
}

// poolAddresses are a pool's address settings before their templates are resolved.
type poolAddresses struct {
	bind, advertise, advertiseIPv4, advertiseIPv6 string
	port                                          int
}

func (d *draft) warnf(format string, args ...any) {
	d.warnings = append(d.warnings, fmt.Sprintf(format, args...))
}

// isSet reports whether any source gave the key a value.
func (d *draft) isSet(key string) bool { return len(d.values[key]) > 0 }

const year = 365 * 24 * time.Hour

func newDraft(dev bool) *draft {
	pool := Pool{RetryInterval: 30 * time.Second, ReconnectTimeout: 72 * time.Hour}
	d := &draft{bindAddr: "0.0.0.0", clientAddr: "127.0.0.1"}
	d.lan.port, d.wan.port = 8301, 8302
	d.ports.server, d.ports.http, d.ports.https, d.ports.dns = 8300, 8500, -1, 8600
	d.Config = Config{
		Datacenter:    "dc1",
		SessionTTLMin: 10 * time.Second,
		LAN:           pool,
		WAN:           pool,
		Gossip:        Gossip{VerifyIncoming: true, VerifyOutgoing: true, LANEnabled: true},
		RPC:           RPC{HoldTimeout: 7 * time.Second, DefaultQueryTime: 5 * time.Minute, MaxQueryTime: 10 * time.Minute},
		Raft:          Raft{Multiplier: 1},
		Autopilot: Autopilot{
			CleanupDeadServers:      true,
			LastContactThreshold:    200 * time.Millisecond,
			MaxTrailingLogs:         250,
			ServerStabilizationTime: 10 * time.Second,
		},
		Snapshots: SnapshotSchedule{Retain: 30},
		HTTP: HTTP{
			UseCache:          true,
			UIContentPath:     "/ui/",
			ReadTimeout:       30 * time.Second,
			ReadHeaderTimeout: 10 * time.Second,
			WriteTimeout:      30 * time.Second,
			IdleTimeout:       2 * time.Minute,
		},
		DNS: DNS{
			Domain:          "consul.",
			RecursorTimeout: 2 * time.Second,
			AllowStale:      true,
			MaxStale:        10 * year,
			UDPAnswerLimit:  3,
			NodeMetaTXT:     true,
			SOA:             SOA{Refresh: 3600, Retry: 600, Expire: 86400},
		},
		ProxyPorts: defaultProxyPorts,
		Checking:   Checking{UpdateInterval: 5 * time.Minute, OutputMaxSize: 4096},
		Limits: Limits{
			HTTPMaxConnsPerClient: 200,
			HTTPSHandshakeTimeout: 5 * time.Second,
			RPCMaxConnsPerClient:  100,
			RPCConnsPerNode:       2,
			RPCHandshakeTimeout:   5 * time.Second,
			RPCClientTimeout:      time.Minute,
			RPCMaxBurst:           1000,
			KVMaxValueBytes:       512 << 10,
			TxnMaxRequestBytes:    512 << 10,
			RequestMode:           "disabled",
		},
		TLS: TLS{RPC: TLSPort{MinVersion: tls.VersionTLS12}, HTTPS: TLSPort{MinVersion: tls.VersionTLS12}},
		CA:  CA{Enabled: true},
		ACL: ACL{
			DefaultPolicy: "allow",
			DownPolicy:    "extend-cache",
			TokenTTL:      30 * time.Second,
			PolicyTTL:     30 * time.Second,
			RoleTTL:       30 * time.Second,
		},
		Log:       Log{SyslogFacility: "LOCAL0", File: LogFile{Mode: 0o640, RotateDuration: 24 * time.Hour}},
		Telemetry: Telemetry{Prefix: "consul", FilterDefault: true},
	}
	d.GRPC, d.TLS.GRPC = defaultGRPC, d.TLS.HTTPS
	if dev {
		d.useDevDefaults()
	}
	return d
}

func (d *draft) useDevDefaults() {
	const quick = 100 * time.Millisecond
	d.Dev, d.Server = true, true
	d.bindAddr = "127.0.0.1"
	d.HTTP.UI, d.HTTP.EnableDebug = true, true
	d.Log.Level = slog.LevelDebug
	d.Gossip.DisableKeyringFile = true
	d.LAN.Tuning = GossipTuning{GossipInterval: quick, ProbeInterval: quick, ProbeTimeout: quick, SuspicionMult: 3}
	d.WAN.Tuning = d.LAN.Tuning
}
