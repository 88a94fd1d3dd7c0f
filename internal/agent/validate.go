package agent

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"muster/internal/api/dnsapi"
	"muster/internal/config"
	"muster/internal/lib/logging"
	"muster/internal/node/identity"
	"muster/internal/node/local"
	"muster/internal/security/tlsconf"
)

// Validate returns the errors and warnings that Start would give for these files, and changes
// nothing. A problem of this machine alone, such as a missing directory, is only a warning, since
// the files may be meant for another.
func Validate(paths []string, format string) (warnings []string, err error) {
	cfg, warnings, err := config.Validate(paths, format)
	if err != nil {
		return nil, err
	}
	more, err := local.Review(localOptions(cfg), definitions(cfg))
	if err := errors.Join(err, validateDNS(cfg)); err != nil {
		return nil, err
	}
	warnings = append(warnings, more...)
	for _, obstacle := range slices.Concat(fileObstacles(cfg), addressObstacles(cfg), []error{syslogObstacle(cfg)}) {
		if obstacle != nil {
			warnings = append(warnings, fmt.Sprintf("the agent would not start on this machine: %v", obstacle))
		}
	}
	return warnings, nil
}

func validateDNS(cfg *config.Config) error {
	if len(cfg.DNS.Listeners) == 0 {
		return nil
	}
	server, err := dnsapi.New(dnsapi.Options{}, dnsSettings(cfg))
	if err == nil {
		server.Close()
	}
	return err
}

func fileObstacles(cfg *config.Config) []error {
	_, tlsErr := tlsconf.New((&Agent{cfg: cfg}).tlsOptions(cfg))
	obstacles := []error{
		tlsErr,
		canMakeDirectory("data_dir", cfg.DataDir),
		canMakeDirectory("log_file", filepath.Dir(cfg.Log.File.Path)),
		isDirectory("pid_file", filepath.Dir(cfg.PIDFile)),
	}
	if cfg.DataDir != "" {
		obstacles = append(obstacles, identity.CheckDataDir(cfg.DataDir))
	}
	if cfg.Audit.Enabled {
		for _, sink := range cfg.Audit.Sinks {
			obstacles = append(obstacles, canMakeDirectory("audit.sink", filepath.Dir(sink.Path)))
		}
	}
	return obstacles
}

func isDirectory(key, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	if !info.IsDir() {
		return fmt.Errorf("%s: %s is not a directory", key, path)
	}
	return nil
}

func canMakeDirectory(key, path string) error {
	if err := isDirectory(key, path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// addressObstacles checks that this machine can listen at each configured address. It does not try
// the configured ports, which a running agent may hold.
func addressObstacles(cfg *config.Config) (obstacles []error) {
	bound := append([]netip.AddrPort{cfg.RPC.Bind, cfg.LAN.Bind, cfg.WAN.Bind}, cfg.DNS.Listeners...)
	for _, listener := range slices.Concat(cfg.HTTP.Listeners, cfg.HTTP.TLSListeners, cfg.GRPC.Plain.Listeners, cfg.GRPC.TLS.Listeners) {
		if listener.Network == "unix" {
			obstacles = append(obstacles, isDirectory("addresses", filepath.Dir(listener.Address)), ownerObstacle(cfg.HTTP.UnixSockets))
		} else {
			bound = append(bound, netip.MustParseAddrPort(listener.Address))
		}
	}
	tried := map[netip.Addr]bool{}
	for _, addr := range bound {
		if !addr.IsValid() || tried[addr.Addr()] {
			continue
		}
		tried[addr.Addr()] = true
		if conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr.Addr(), 0))); err != nil {
			obstacles = append(obstacles, fmt.Errorf("cannot listen on %s: %w", addr.Addr(), errors.Unwrap(err)))
		} else {
			conn.Close()
		}
	}
	return obstacles
}

func ownerObstacle(sockets config.UnixSockets) error {
	_, userErr := numericID(sockets.User, userID)
	_, groupErr := numericID(sockets.Group, groupID)
	if err := errors.Join(userErr, groupErr); err != nil {
		return fmt.Errorf("unix_sockets: %w", err)
	}
	return nil
}

func syslogObstacle(cfg *config.Config) error {
	if !cfg.Log.Syslog {
		return nil
	}
	log, err := logging.New(logging.Options{Output: io.Discard, SyslogFacility: cfg.Log.SyslogFacility})
	if err == nil {
		log.Close()
	}
	return err
}
