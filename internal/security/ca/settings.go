package ca

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"muster/internal/lib/loose"
	"muster/internal/model"
)

// The providers, by Consul's names.
const (
	BuiltInProvider = "consul"
	VaultProvider   = "vault"
)

const (
	year             = 365 * 24 * time.Hour
	maxTTL           = 100 * year
	maxSettingsBytes = 64 << 10
)

// Settings are the configuration of the mesh's authority, with defaults applied. The
// fields have the names of Consul's API.
type Settings struct {
	Provider string `json:"-"`

	LeafCertTTL         time.Duration
	IntermediateCertTTL time.Duration
	RootCertTTL         time.Duration
	PrivateKeyType      string
	PrivateKeyBits      int
	CSRMaxPerSecond     json.Number // see Rate
	CSRMaxConcurrent    int

	BuiltInSettings
	VaultSettings
}

// BuiltInSettings give the built-in provider a key and a root, in PEM. It makes those that are empty.
type BuiltInSettings struct {
	PrivateKey string
	RootCert   string
}

// VaultSettings say how to reach Vault, and which of its PKI engines to use.
type VaultSettings struct {
	Address                  string
	Token                    string
	AuthMethod               VaultAuthMethod
	Namespace                string
	RootPKIPath              string
	RootPKINamespace         string
	IntermediatePKIPath      string
	IntermediatePKINamespace string

	CAFile, CAPath    string
	CertFile, KeyFile string
	TLSServerName     string
	TLSSkipVerify     bool
}

// VaultAuthMethod is how to log in to Vault, in place of a token.
type VaultAuthMethod struct {
	Type      string
	MountPath string
	Params    map[string]any
}

// idleKeys are keys of Consul's that people's settings still have, and that change nothing.
var idleKeys = []string{"RotationPeriod", "SkipValidate", "DisableCrossSigning", "ClusterID", "ExistingARN", "DeleteOnExit"}

// ParseSettings reads a provider's settings from a JSON object. It fails with
// model.ErrInvalid. The warnings name what has no effect.
func ParseSettings(provider, object string) (_ Settings, warnings []string, _ error) {
	s, warnings, err := parseSettings(provider, object)
	if err != nil {
		return s, nil, model.ErrInvalid.Errorf("Invalid CA configuration: %w", err)
	}
	return s, warnings, nil
}

func parseSettings(provider, object string) (s Settings, warnings []string, _ error) {
	if len(object) > maxSettingsBytes {
		return s, nil, fmt.Errorf("it has %d bytes, and the limit is %d", len(object), maxSettingsBytes)
	}
	var tree map[string]any
	parser := json.NewDecoder(strings.NewReader(object))
	parser.UseNumber()
	if err := parser.Decode(&tree); err != nil {
		return s, nil, err
	}
	unknown, err := loose.Decode(tree, &s)
	if err != nil {
		return s, nil, err
	}
	slices.Sort(unknown)
	for _, key := range unknown {
		if !slices.ContainsFunc(idleKeys, func(idle string) bool { return strings.EqualFold(idle, strings.ReplaceAll(key, "_", "")) }) {
			return s, nil, fmt.Errorf("unknown key %.100q; did you mean %q?", key, loose.Nearest(key, settingNames()))
		}
		warnings = append(warnings, key+" has no effect")
	}

	s.Provider = provider
	s.setDefaults()
	switch provider {
	case BuiltInProvider:
		if !reflect.ValueOf(s.VaultSettings).IsZero() {
			warnings = append(warnings, "Vault's settings have no effect on the built-in provider")
		}
		s.VaultSettings, err = VaultSettings{}, s.BuiltInSettings.validate()
	case VaultProvider:
		if s.BuiltInSettings != (BuiltInSettings{}) {
			warnings = append(warnings, "PrivateKey and RootCert have no effect on the Vault provider")
		}
		s.BuiltInSettings, err = BuiltInSettings{}, s.VaultSettings.validate()
	default:
		err = fmt.Errorf("there is no provider %.100q: use %q, which is the built-in one, or %q", provider, BuiltInProvider, VaultProvider)
	}
	return s, warnings, cmp.Or(err, s.validate())
}

func settingNames() (names []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Settings]()) {
		if !field.Anonymous {
			names = append(names, field.Name)
		}
	}
	return names
}

func (s *Settings) setDefaults() {
	s.LeafCertTTL = cmp.Or(s.LeafCertTTL, 72*time.Hour)
	s.IntermediateCertTTL = cmp.Or(s.IntermediateCertTTL, min(max(year, 3*s.LeafCertTTL), maxTTL))
	s.RootCertTTL = cmp.Or(s.RootCertTTL, 10*year)
	s.CSRMaxPerSecond = cmp.Or(s.CSRMaxPerSecond, "50")
	s.PrivateKeyType = strings.ToLower(cmp.Or(s.PrivateKeyType, "ec"))
	s.PrivateKeyBits = cmp.Or(s.PrivateKeyBits, map[string]int{"ec": 256, "rsa": 2048}[s.PrivateKeyType])

	s.PrivateKey, s.RootCert = cleanPEM(s.PrivateKey), cleanPEM(s.RootCert)
	s.Address, s.Token = strings.TrimRight(strings.TrimSpace(s.Address), "/"), strings.TrimSpace(s.Token)
	s.RootPKIPath, s.IntermediatePKIPath = strings.Trim(s.RootPKIPath, "/"), strings.Trim(s.IntermediatePKIPath, "/")
	s.RootPKINamespace = cmp.Or(s.RootPKINamespace, s.Namespace)
	s.IntermediatePKINamespace = cmp.Or(s.IntermediatePKINamespace, s.Namespace)
	s.AuthMethod.MountPath = strings.Trim(cmp.Or(s.AuthMethod.MountPath, s.AuthMethod.Type), "/")
}

// cleanPEM drops the byte order mark, indentation and carriage returns that PEM picks up
// when it is pasted. The same key then gives the same text, and causes no change of root.
func cleanPEM(text string) string {
	var clean strings.Builder
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" {
			clean.WriteString(line + "\n")
		}
	}
	return clean.String()
}

// KeyKind is the kind of key to make for a root or an intermediate.
func (s *Settings) KeyKind() KeyKind { return KeyKind{s.PrivateKeyType, s.PrivateKeyBits} }

// Rate is how many leaves may be signed each second, or 0 for any number.
func (s *Settings) Rate() float64 {
	rate, _ := s.CSRMaxPerSecond.Float64() // validate has read it
	return rate
}

func (s *Settings) validate() error {
	for _, ttl := range []struct {
		name  string
		value time.Duration
	}{{"LeafCertTTL", s.LeafCertTTL}, {"IntermediateCertTTL", s.IntermediateCertTTL}, {"RootCertTTL", s.RootCertTTL}} {
		if ttl.value < time.Second || ttl.value > maxTTL {
			return fmt.Errorf("%s is %s, and must be from a second to 100 years", ttl.name, ttl.value)
		}
	}
	if s.IntermediateCertTTL/3 < s.LeafCertTTL {
		return fmt.Errorf("IntermediateCertTTL is %s, and must be at least three times LeafCertTTL, which is %s", s.IntermediateCertTTL, s.LeafCertTTL)
	}
	if rate, err := s.CSRMaxPerSecond.Float64(); err != nil || !(rate >= 0 && rate <= 1e9) {
		return fmt.Errorf("CSRMaxPerSecond is %.20q, and must be a number from 0, which sets no limit, to a billion", s.CSRMaxPerSecond)
	}
	if s.CSRMaxConcurrent < 0 {
		return errors.New("CSRMaxConcurrent cannot be negative")
	}
	if err := s.KeyKind().validate(); err != nil {
		return fmt.Errorf("PrivateKeyType and PrivateKeyBits: %w", err)
	}
	return nil
}

func (s BuiltInSettings) validate() error {
	if s.PrivateKey == "" && s.RootCert != "" {
		return errors.New("RootCert needs its PrivateKey")
	}
	if s.PrivateKey == "" {
		return nil
	}
	key, err := parseKey(s.PrivateKey)
	if err == nil {
		err = KindOf(key.Public()).validate()
	}
	if err != nil {
		return fmt.Errorf("PrivateKey: %w", err)
	}
	if s.RootCert == "" {
		return nil
	}
	if _, err := Load(s.RootCert, s.PrivateKey); err != nil {
		return fmt.Errorf("RootCert: %w", err)
	}
	return nil
}

var vaultPath = regexp.MustCompile(`^[\w-][\w.-]*(/[\w-][\w.-]*)*$`)

func (s VaultSettings) validate() error {
	if address, err := url.Parse(s.Address); err != nil || address.Host == "" || address.User != nil || address.Scheme != "http" && address.Scheme != "https" {
		return errors.New("Address must be Vault's URL, such as https://vault.example.com:8200")
	}
	method := s.AuthMethod.Type
	switch {
	case (s.Token == "") == (method == ""):
		return errors.New("give either a Token or an AuthMethod")
	case !slices.Contains([]string{"", "approle", "jwt", "kubernetes"}, method):
		return fmt.Errorf("AuthMethod.Type is %.100q, and must be approle, jwt or kubernetes", method)
	case method != "" && !vaultPath.MatchString(s.AuthMethod.MountPath):
		return fmt.Errorf("AuthMethod.MountPath %.100q is not a path in Vault", s.AuthMethod.MountPath)
	case !vaultPath.MatchString(s.IntermediatePKIPath):
		return fmt.Errorf("IntermediatePKIPath %.100q is not a path in Vault", s.IntermediatePKIPath)
	case s.RootPKIPath != "" && !vaultPath.MatchString(s.RootPKIPath):
		return fmt.Errorf("RootPKIPath %.100q is not a path in Vault", s.RootPKIPath)
	case s.RootPKIPath == s.IntermediatePKIPath && s.RootPKINamespace == s.IntermediatePKINamespace:
		return errors.New("RootPKIPath and IntermediatePKIPath must differ")
	case (s.CertFile == "") != (s.KeyFile == ""):
		return errors.New("CertFile and KeyFile go together")
	}
	return nil
}

// SameRoot reports whether two settings ask for the same root.
func (s *Settings) SameRoot(other *Settings) bool {
	switch {
	case s.Provider != other.Provider:
		return false
	case s.Provider == VaultProvider:
		return s.RootPKIPath == other.RootPKIPath && s.RootPKINamespace == other.RootPKINamespace
	}
	return s.BuiltInSettings == other.BuiltInSettings && (s.PrivateKey != "" || s.KeyKind() == other.KeyKind())
}

// SameIntermediate reports whether two settings ask for the same intermediate.
func (s *Settings) SameIntermediate(other *Settings) bool {
	return s.Provider == other.Provider && s.KeyKind() == other.KeyKind() &&
		s.IntermediatePKIPath == other.IntermediatePKIPath && s.IntermediatePKINamespace == other.IntermediatePKINamespace
}
