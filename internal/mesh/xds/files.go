package xds

import (
	"encoding/json"
	"path/filepath"
	"strings"

	"muster/internal/lib/disk"
	"muster/internal/mesh/plan"
)

// The files in an application's directory.
const (
	BootstrapFile = "bootstrap.json"
	rootsFile     = "roots.pem"
	// identityFile has the certificate and its key, so that one rename replaces both.
	identityFile = "identity.pem"
	socketFile   = "xds.sock"
	lockFile     = "lock"
)

// refreshInterval is how often gRPC reads the certificates again.
const refreshInterval = "10s"

// files keeps an application's directory current.
type files struct {
	dir     string // absolute
	written map[string]string
}

// update writes what has changed. The bootstrap file comes last, so that it names only files that exist.
// It reports whether it has written that one.
func (f *files) update(p *plan.Plan) (ready bool, err error) {
	leaf := p.Certificates[p.Proxy.Service]
	if leaf == nil {
		return false, nil
	}
	ready = f.written[BootstrapFile] == ""
	for _, file := range []struct{ name, text string }{
		{rootsFile, joinPEM(p.Proxy.Roots...)},
		{identityFile, joinPEM(leaf.CertPEM, leaf.KeyPEM)},
		{BootstrapFile, f.bootstrap(p.Proxy)},
	} {
		if f.written[file.name] == file.text {
			continue
		}
		if err := disk.WriteFile(f.path(file.name), []byte(file.text)); err != nil {
			return false, err
		}
		f.written[file.name] = file.text
	}
	return ready, nil
}

func (f *files) path(name string) string { return filepath.Join(f.dir, name) }

func joinPEM(blocks ...string) string {
	var text strings.Builder
	for _, block := range blocks {
		text.WriteString(strings.TrimSpace(block) + "\n")
	}
	return text.String()
}

// bootstrap returns the file that GRPC_XDS_BOOTSTRAP names. It holds no secret.
func (f *files) bootstrap(proxy plan.Proxy) string {
	type object = map[string]any
	text, _ := json.MarshalIndent(object{ // only text, which always encodes
		"xds_servers": []object{{
			"server_uri":      "unix://" + f.path(socketFile),
			"channel_creds":   []object{{"type": "insecure"}},
			"server_features": []string{"xds_v3", "fail_on_data_errors"},
		}},
		"node": object{"id": proxy.Service, "locality": object{"region": proxy.Datacenter}}, // grpc-js needs a locality
		"certificate_providers": object{certificateProvider: object{
			"plugin_name": "file_watcher",
			"config": object{
				"certificate_file": f.path(identityFile), "private_key_file": f.path(identityFile),
				"ca_certificate_file": f.path(rootsFile), "refresh_interval": refreshInterval,
			},
		}},
		"server_listener_resource_name_template": serverPrefix + "%s",
	}, "", "  ")
	return string(text) + "\n"
}
