package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"muster/internal/model"
	"muster/internal/security/ca"
)

// CA is the certificate authority of the mesh and of client agents.
type CA struct {
	Enabled   bool // by connect.enabled, auto_encrypt.allow_tls or auto_config
	ClusterID string
	// NoPeering is set by peering.enabled = false.
	NoPeering bool
	// Config is what a new cluster starts with. It may hold secrets.
	Config model.CAConfig
	// IsSet says that Config is more than the defaults.
	IsSet bool
}

// caSettings gives the name in the API of each key under connect.ca_config.
var caSettings = strings.Fields(`
	leaf_cert_ttl:LeafCertTTL intermediate_cert_ttl:IntermediateCertTTL root_cert_ttl:RootCertTTL
	private_key_type:PrivateKeyType private_key_bits:PrivateKeyBits private_key:PrivateKey root_cert:RootCert
	csr_max_per_second:CSRMaxPerSecond csr_max_concurrent:CSRMaxConcurrent
	address:Address token:Token auth_method:AuthMethod namespace:Namespace
	root_pki_path:RootPKIPath root_pki_namespace:RootPKINamespace
	intermediate_pki_path:IntermediatePKIPath intermediate_pki_namespace:IntermediatePKINamespace
	ca_file:CAFile ca_path:CAPath cert_file:CertFile key_file:KeyFile tls_server_name:TLSServerName tls_skip_verify:TLSSkipVerify`)

func (d *draft) connectKeys() []key {
	keys := []key{
		{"connect.enabled", one(boolean, &d.CA.Enabled)},
		{"peering.enabled", func(value any) error {
			enabled, err := boolean(value)
			d.CA.NoPeering = !enabled
			return err
		}},
		{"connect.ca_provider", one(lowercase, &d.CA.Config.Provider)},
		{"connect.ca_config.cluster_id", one(lowercase, &d.CA.ClusterID)},
	}
	for _, pair := range caSettings {
		name, setting, _ := strings.Cut(pair, ":")
		keys = append(keys, key{"connect.ca_config." + name, func(value any) error {
			if d.caSettings == nil {
				d.caSettings = block{}
			}
			d.caSettings[setting] = value
			// Templates write these for a value that was left out.
			if text := fmt.Sprint(value); text == "" || strings.HasSuffix(name, "_ttl") && (text == "0" || text == "0s") {
				delete(d.caSettings, setting)
			}
			return nil
		}})
	}
	return keys
}

// deriveCA checks the authority's settings, which the provider reads as a whole.
func (d *draft) deriveCA() error {
	config := &d.CA.Config
	config.Provider, config.FromFiles = cmp.Or(config.Provider, ca.BuiltInProvider), true
	d.CA.IsSet = config.Provider != ca.BuiltInProvider || len(d.caSettings) > 0
	err := d.useCASettings(d.caSettings)
	if err == nil || config.Provider != ca.BuiltInProvider {
		return err
	}
	// Release 0.1.0 read only these two, and a file that started with it must still start.
	lives := maps.Clone(d.caSettings)
	maps.DeleteFunc(lives, func(setting string, _ any) bool { return setting != "LeafCertTTL" && setting != "RootCertTTL" })
	if err := d.useCASettings(lives); err != nil {
		return err
	}
	d.warnf("%v; of connect.ca_config, only cluster_id, leaf_cert_ttl and root_cert_ttl take effect", err)
	return nil
}

// useCASettings writes the lives out, since programs read them back from the API.
func (d *draft) useCASettings(given block) error {
	object := block{}
	maps.Copy(object, given)
	encoded, err := json.Marshal(object)
	if err != nil {
		return fmt.Errorf("connect.ca_config: %w", err)
	}
	settings, warnings, err := ca.ParseSettings(d.CA.Config.Provider, string(encoded))
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	for _, warning := range warnings {
		d.warnf("in connect.ca_config, %s", warning)
	}
	short := strings.NewReplacer("h0m0s", "h")
	object["LeafCertTTL"] = short.Replace(settings.LeafCertTTL.String())
	object["IntermediateCertTTL"] = short.Replace(settings.IntermediateCertTTL.String())
	object["RootCertTTL"] = short.Replace(settings.RootCertTTL.String())
	encoded, err = json.Marshal(object)
	d.CA.Config.Settings = string(encoded)
	return err
}
