package cli

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/model"
)

// consulFlags say how to reach the Consul that is migrated from.
type consulFlags struct {
	address, token, tokenFile string
	tls                       api.TLSConfig
}

func (f *consulFlags) declare(flags *flag.FlagSet) {
	flags.StringVar(&f.address, "from", "", "The `address` of a Consul agent, such as http://consul:8500")
	flags.StringVar(&f.token, "from-token", "", "Consul's ACL `token`; the same as Muster's if unset")
	flags.StringVar(&f.tokenFile, "from-token-file", "", "A `file` that holds Consul's ACL token")
	flags.StringVar(&f.tls.CAFile, "from-ca-file", "", "A `file` of the authorities to trust for Consul")
	flags.StringVar(&f.tls.CAPath, "from-ca-path", "", "A `directory` of the authorities to trust for Consul")
	flags.StringVar(&f.tls.CertFile, "from-client-cert", "", "The certificate `file` to show to Consul")
	flags.StringVar(&f.tls.KeyFile, "from-client-key", "", "The key `file` of that certificate")
	flags.StringVar(&f.tls.Address, "from-tls-server-name", "", "The `name` to expect in Consul's certificate")
}

// access reads the files. Without a TLS option of its own, Consul gets all of Muster's.
func (f *consulFlags) access(muster *api.Config, datacenter string) (access model.ConsulAccess, err error) {
	read := func(path string) string {
		if path == "" || err != nil {
			return ""
		}
		var data []byte
		data, err = os.ReadFile(path)
		return string(data)
	}
	tls := f.tls
	if cmp.Or(tls.CAFile, tls.CAPath, tls.CertFile, tls.KeyFile, tls.Address) == "" {
		tls = muster.TLSConfig
	}
	if (tls.CertFile == "") != (tls.KeyFile == "") {
		return access, usageErrorf("A client certificate needs both its file and that of its key")
	}
	access = model.ConsulAccess{
		Address: f.address, Datacenter: datacenter, Token: cmp.Or(strings.TrimSpace(read(f.tokenFile)), f.token, muster.Token),
		CAPEM: read(tls.CAFile), CertPEM: read(tls.CertFile), KeyPEM: read(tls.KeyFile),
		ServerName: tls.Address, SkipVerify: tls.InsecureSkipVerify,
	}
	if tls.CAPath != "" && tls.CAFile == "" && err == nil {
		err = filepath.WalkDir(tls.CAPath, func(path string, entry os.DirEntry, failed error) error {
			if failed == nil && !entry.IsDir() {
				access.CAPEM += read(path) + "\n"
			}
			return cmp.Or(failed, err)
		})
	}
	if err != nil {
		return access, fmt.Errorf("cannot read Consul's credentials: %w", err)
	}
	return access, nil
}
