package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"muster/internal/model"
)

// Sources says where an agent's configuration comes from. Files are merged
// first, then fragments of HCL, then flags.
type Sources struct {
	Dev    bool
	Paths  []string // files and directories
	Format string   // "hcl" or "json"; if empty, each file's extension decides
	HCL    []string

	flags   []source
	started keyValues // at the last Load
	adopted *model.AgentSettings
}

// Load reads the sources afresh. Its warnings name settings that have no effect
// or are probably not meant.
func (s *Sources) Load() (cfg *Config, warnings []string, err error) {
	d, err := s.load()
	if err != nil {
		return nil, nil, err
	}
	s.started = d.values
	return &d.Config, d.warnings, nil
}

// Reload is Load for an agent that runs on the result of Load. One more warning
// names the changed keys that it cannot take up.
func (s *Sources) Reload() (cfg *Config, warnings []string, err error) {
	d, err := s.load()
	if err != nil {
		return nil, nil, err
	}
	if err := errors.Join(d.meshFaults...); err != nil {
		return nil, nil, err
	}
	if waiting := s.awaitingRestart(d); len(waiting) > 0 {
		d.warnf("some changes take effect only at the next start: %s", strings.Join(waiting, ", "))
	}
	return &d.Config, d.warnings, nil
}

func (s *Sources) load() (*draft, error) {
	d, err := s.merge()
	if err != nil {
		return nil, err
	}
	if err := d.finish(privateAddress); err != nil {
		return nil, err
	}
	if d.DataDir == "" && !d.Dev {
		return nil, errors.New("data_dir cannot be empty: set it, or pass -data-dir or -dev")
	}
	return d, nil
}

// Validate loads files as Load does. A problem that command-line flags could fix, or that another
// machine would not have, is only a warning.
func Validate(paths []string, format string) (cfg *Config, warnings []string, err error) {
	d, err := (&Sources{Paths: paths, Format: format}).merge()
	if err != nil {
		return nil, nil, err
	}
	detect := func(wildcard netip.Addr) (netip.Addr, error) {
		addr, err := privateAddress(wildcard)
		if err == nil {
			return addr, nil
		}
		d.warnf("the agent will need -bind or -advertise on this machine: %v", err)
		return placeholderAddress(wildcard)
	}
	if err := errors.Join(append(d.meshFaults, d.finish(detect))...); err != nil {
		return nil, nil, err
	}
	if d.DataDir == "" {
		d.warnf("data_dir is not set, so the agent will need -data-dir")
	}
	return &d.Config, d.warnings, nil
}

// Services returns the services that files define, whatever else they hold.
func Services(paths []string) (services []model.ServiceDefinition, warnings []string, err error) {
	d, err := (&Sources{Paths: paths}).merge()
	if err != nil {
		return nil, nil, err
	}
	return d.Services, d.warnings, errors.Join(d.meshFaults...)
}

// merge assigns what the sources say over the defaults.
func (s *Sources) merge() (*draft, error) {
	d := s.newDraft()
	sources, err := readSources(s.Paths, s.Format)
	if err != nil {
		return nil, err
	}
	for _, fragment := range s.HCL {
		tree, err := parseHCL(fragment)
		if err != nil {
			return nil, fmt.Errorf("flag -hcl: %w", err)
		}
		sources = append(sources, source{"flag -hcl", tree})
	}

	names := missingKeyNames()
	for _, key := range d.keys() {
		names = append(names, key.name)
	}
	if d.values, err = collect(names, append(sources, s.flags...)); err != nil {
		return nil, err
	}
	return d, errors.Join(d.assign(), d.checkMissingKeys())
}

func (d *draft) assign() error {
	var faults []error
	for _, key := range d.keys() {
		for _, given := range d.values[key.name] {
			d.source = given.source
			if err := key.set(given.value); err != nil {
				faults = append(faults, fmt.Errorf("%s: %s: %w", given.source, key.name, err))
			}
		}
	}
	return errors.Join(faults...)
}

func (d *draft) finish(detect addressDetector) error {
	if err := d.derive(); err != nil {
		return err
	}
	if err := d.resolveAddresses(detect); err != nil {
		return err
	}
	return d.validate()
}

// derive fills in the settings that follow from others.
func (d *draft) derive() error {
	if d.Node.Name == "" {
		name, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("node_name is not set, and the host has no name: %w", err)
		}
		d.Node.Name = name
	}
	if d.locality != (model.Locality{}) {
		d.Node.Locality = &d.locality
	}
	if !d.isSet("leave_on_terminate") {
		d.Node.LeaveOnTerminate = !d.Server
	}
	if !d.isSet("skip_leave_on_interrupt") {
		d.Node.LeaveOnInterrupt = !d.Server
	}
	if d.Raft.BootstrapExpect == 0 && (d.bootstrap || d.Dev && d.Server && !d.isSet("bootstrap")) {
		d.Raft.BootstrapExpect = 1
	}
	if len(d.ec2) > 0 {
		d.LAN.RetryJoin = append(d.LAN.RetryJoin, discoverString("aws", d.ec2))
	}
	d.dropHalfPairs()
	if !d.Server && d.DefaultIntentionPolicy == "allow" {
		d.warnf("default_intention_policy = \"allow\" has no effect on a client: the servers' setting applies")
	}
	if !d.Gossip.LANEnabled && (d.LAN.Tuning != GossipTuning{} || len(d.LAN.AllowedCIDRs) > 0) {
		d.warnf("with gossip_lan.enabled = false, the other keys of gossip_lan and serf_lan_allowed_cidrs have no effect on this client")
	}
	d.PrimaryDatacenter = cmp.Or(d.PrimaryDatacenter, d.Datacenter)
	d.Raft.Multiplier = max(d.Raft.Multiplier, 1)
	d.DNS.AllowStale = d.DNS.AllowStale || d.dnsUseCache
	d.Checking.LocalScripts = d.Checking.LocalScripts || d.Checking.RemoteScripts
	d.Limits.TxnMaxRequestBytes = max(d.Limits.TxnMaxRequestBytes, d.Limits.KVMaxValueBytes)
	if err := errors.Join(d.deriveAutoConfig(), d.deriveCA()); err != nil {
		return err
	}
	d.TLS.RPC.VerifyOutgoing = d.TLS.RPC.VerifyOutgoing || d.TLS.VerifyServerHostname || d.TLS.AutoEncrypt.Request
	d.CA.Enabled = d.CA.Enabled || d.TLS.AutoEncrypt.Allow
	return nil
}

// discoverString writes a cloud auto-join string, as go-discover reads them.
func discoverString(provider string, settings map[string]string) string {
	words := []string{"provider=" + provider}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		value := settings[name]
		if strings.ContainsAny(value, ` ="\`) {
			value = strconv.Quote(value)
		}
		if value != "" {
			words = append(words, name+"="+value)
		}
	}
	return strings.Join(words, " ")
}
