package model

import (
	"maps"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
)

// Limits on what the catalog holds.
const (
	MaxMetaPairs      = 64
	MaxMetaKeyBytes   = 128
	MaxMetaValueBytes = 512
	MaxNodeNameBytes  = 255
	MaxNameBytes      = 1024 // of a service's or check's ID, and a service's name
	MaxOutputBytes    = 4096 // of a check's output, unless the check asks for more
)

// reservedMetaPrefix starts the meta keys that agents set for themselves.
const reservedMetaPrefix = "consul-"

var metaKey = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

// IsUUID reports whether s is a UUID in its usual form, with hyphens.
func IsUUID(s string) bool { return len(s) == 36 && uuid.Validate(s) == nil }

// ValidateNodeName returns ErrInvalid unless name can name a node.
func ValidateNodeName(name string) error { return validateName("node name", name, MaxNodeNameBytes) }

// Validate returns ErrInvalid unless the catalog can hold the node. Meta keys
// may use any character, as external nodes' do; ValidateMeta is the stricter
// rule for an agent's own.
func (n *Node) Validate() error {
	if err := ValidateNodeName(n.Name); err != nil {
		return err
	}
	if n.ID != "" && !IsUUID(n.ID) {
		return ErrInvalid.Errorf("Bad node ID: %q is not a UUID", n.ID)
	}
	if err := validateAddress("node address", n.Address); err != nil {
		return err
	}
	// A full set of the operator's pairs still leaves room for the agent's own.
	pairs := maps.Clone(n.Meta)
	delete(pairs, reservedMetaPrefix+"version")
	delete(pairs, reservedMetaPrefix+"network-segment")
	if err := validateMetaSize(pairs); err != nil {
		return ErrInvalid.Errorf("Invalid Node Meta: %w", err)
	}
	return nil
}

// ValidateRecord returns ErrInvalid unless the catalog can hold the service. Call
// SetDefaults first.
func (s *Service) ValidateRecord() error {
	if err := validateName("service name", s.Name, MaxNameBytes); err != nil {
		return err
	}
	if err := validateName("service ID", s.ID, MaxNameBytes); err != nil {
		return err
	}
	if err := s.validateEndpoints(); err != nil {
		return err
	}
	if err := ValidateMeta(s.Meta); err != nil {
		return ErrInvalid.Errorf("Invalid Service Meta: %w", err)
	}
	// SRV records hold a weight in 16 bits.
	if w := s.Weights; w.Passing < 1 || w.Passing > math.MaxUint16 || w.Warning < 0 || w.Warning > math.MaxUint16 {
		return ErrInvalid.Errorf("Invalid Weights: Passing is %d and must be 1 to 65535, Warning is %d and must be 0 to 65535",
			w.Passing, w.Warning)
	}
	return s.validateMesh()
}

func (s *Service) validateEndpoints() error {
	if err := validateAddress("service address", s.Address); err != nil {
		return err
	}
	if ip, err := netip.ParseAddr(strings.Trim(s.Address, "[]")); err == nil && ip.IsUnspecified() {
		return ErrInvalid.Errorf("Invalid service address %q: nobody can connect to it; leave it empty to use the node's", s.Address)
	}
	if err := validatePort("Port", s.Port); err != nil {
		return err
	}
	for _, tag := range slices.Sorted(maps.Keys(s.TaggedAddresses)) {
		if err := validatePort("TaggedAddresses."+tag+".Port", s.TaggedAddresses[tag].Port); err != nil {
			return err
		}
	}
	return validateNamedPorts(s.Ports)
}

func validateNamedPorts(ports []ServicePort) error {
	seen, defaults := map[string]bool{}, 0
	for _, port := range ports {
		switch {
		case strings.TrimSpace(port.Name) == "":
			return ErrInvalid.Errorf("Invalid Ports: port %d has no Name", port.Port)
		case seen[port.Name]:
			return ErrInvalid.Errorf("Invalid Ports: the name %q is used twice", port.Name)
		case port.Port < 1 || port.Port > math.MaxUint16:
			return ErrInvalid.Errorf("Invalid Ports: %q is %d and must be 1 to 65535", port.Name, port.Port)
		case port.Default:
			defaults++
		}
		seen[port.Name] = true
	}
	if len(ports) > 0 && defaults != 1 {
		return ErrInvalid.Errorf("Invalid Ports: exactly one must be the Default, but %d are", defaults)
	}
	return nil
}

// Validate returns ErrInvalid unless the catalog can hold the check. Call
// SetDefaults first.
func (c *Check) Validate() error {
	if c.ID == "" {
		return ErrInvalid.Errorf("Missing check name or ID")
	}
	// Leave room for the longest ID that an agent derives from a service's.
	if err := validateName("check ID", c.ID, MaxNameBytes+len(ServiceMaintenancePrefix)); err != nil {
		return err
	}
	return c.Status.Validate()
}

// Validate returns ErrInvalid unless s is one of the three statuses.
func (s Status) Validate() error {
	if s != Passing && s != Warning && s != Critical {
		return ErrInvalid.Errorf("Invalid check status %q: must be passing, warning or critical", s)
	}
	return nil
}

// ValidateMeta returns ErrInvalid unless a user may give a service or an agent
// these pairs.
func ValidateMeta(meta map[string]string) error {
	if err := validateMetaSize(meta); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		if !metaKey.MatchString(key) {
			return ErrInvalid.Errorf("key %q contains invalid characters: use letters, digits, - and _", key)
		}
		if strings.HasPrefix(key, reservedMetaPrefix) {
			return ErrInvalid.Errorf("key %q: the prefix %q is reserved for internal use", key, reservedMetaPrefix)
		}
	}
	return nil
}

func validateMetaSize(meta map[string]string) error {
	if len(meta) > MaxMetaPairs {
		return ErrInvalid.Errorf("%d pairs are over the limit of %d", len(meta), MaxMetaPairs)
	}
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		switch {
		case key == "":
			return ErrInvalid.Errorf("a key cannot be blank")
		case len(key) > MaxMetaKeyBytes:
			return ErrInvalid.Errorf("key %.32q... is too long (limit: %d bytes)", key, MaxMetaKeyBytes)
		case len(meta[key]) > MaxMetaValueBytes:
			return ErrInvalid.Errorf("the value of %q is too long (limit: %d bytes)", key, MaxMetaValueBytes)
		}
	}
	return nil
}

// validateName keeps control characters out of names, which lets the state join
// them into keys.
func validateName(what, name string, maxBytes int) error {
	switch {
	case name == "":
		return ErrInvalid.Errorf("Missing %s", what)
	case len(name) > maxBytes:
		return ErrInvalid.Errorf("Invalid %s %.32q...: %d bytes are over the limit of %d", what, name, len(name), maxBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return ErrInvalid.Errorf("Invalid %s %q: it must be UTF-8 without control characters", what, name)
	}
	return nil
}

func validateAddress(what, address string) error {
	if address == "" {
		return nil
	}
	return validateName(what, address, MaxNameBytes)
}

func validatePort(field string, port int) error {
	if port < 0 || port > math.MaxUint16 {
		return ErrInvalid.Errorf("Invalid %s %d: must be 0 to 65535", field, port)
	}
	return nil
}
