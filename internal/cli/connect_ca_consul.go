package cli

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/migrate/consul"
	"muster/internal/op"
	"muster/internal/security/ca"
)

const consulTrustPath = "/v1/connect/ca/consul-trust"

var _ = register(command{
	name:     "connect ca trust-consul",
	synopsis: "Have this mesh and Consul's accept each other's certificates, for a move",
	help: "Consul's root signs Muster's, and Muster trusts Consul's roots for services. Consul is only\n" +
		"read: the root's key comes from a snapshot, which takes a management token there, and is\n" +
		"not kept. Run it in the primary datacenter, with operator:write in Muster.",
	reach: toAgent,
	setup: trustConsulCommand,
})

func trustConsulCommand(flags *flag.FlagSet) action {
	from := &api.Config{Scheme: "http"}
	flags.StringVar(&from.Address, "from", "", "The `address` of a Consul agent, such as http://consul:8500")
	flags.StringVar(&from.Token, "from-token", "", "Consul's ACL `token`; the same as Muster's if unset")
	flags.StringVar(&from.TokenFile, "from-token-file", "", "A `file` that holds Consul's ACL token")
	flags.StringVar(&from.TLSConfig.CAFile, "from-ca-file", "", "The `file` of the authority that signed Consul's HTTPS certificate")
	flags.StringVar(&from.TLSConfig.CertFile, "from-client-cert", "", "The `file` of a client certificate for Consul")
	flags.StringVar(&from.TLSConfig.KeyFile, "from-client-key", "", "The `file` of that certificate's key")
	flags.StringVar(&from.TLSConfig.Address, "from-tls-server-name", "", "The `name` in Consul's HTTPS certificate")
	changeDomain := flags.Bool("change-trust-domain", false, "Take Consul's trust domain if Muster has another")
	end := flags.Bool("end", false, "Stop trusting Consul's roots; Consul is not contacted")
	return func(c *call) error {
		if *end == (from.Address != "") {
			return usageErrorf("Give either -from, the address of a Consul agent, or -end")
		}
		if *end {
			if _, err := c.client.Raw().Delete(consulTrustPath, nil); err != nil {
				return fmt.Errorf("Error ending the trust: %w", err)
			}
			c.sayf("Muster's mesh no longer accepts Consul's certificates.")
			return nil
		}
		from.Token = cmp.Or(from.Token, c.config.Token)
		client, err := api.NewClient(from)
		if err != nil {
			return consulFailed(err)
		}
		link := meshLink{call: c, consul: client, changeDomain: *changeDomain}
		if err := link.make(); err != nil {
			return err
		}
		c.sayf("Each mesh now accepts the other's certificates, once Muster's services have renewed theirs.\n" +
			"When the last sidecar has moved, run this command with -end.")
		return nil
	}
}

func consulFailed(err error) error {
	return fmt.Errorf("Consul: %v", err) //nolint:errorlint // the hint about -http-addr does not apply
}

// A meshLink sets up the trust between Muster's mesh and Consul's.
type meshLink struct {
	*call
	consul       *api.Client
	changeDomain bool
}

// make signs here, so that Consul's key never goes to Muster's servers.
func (l meshLink) make() error {
	own, _, err := l.client.Connect().CARoots(nil)
	if err != nil {
		return fmt.Errorf("Muster: %w", err)
	}
	ownRoot := activeRootPEM(own)
	theirs, _, err := l.consul.Connect().CARoots(nil)
	if err != nil {
		return consulFailed(err)
	}
	if ownRoot == "" || activeRootPEM(theirs) == "" {
		return errors.New("Nothing was changed: both sides need a root, and one has none yet")
	}
	if activeRootPEM(theirs) == ownRoot { // as when both use one engine in Vault
		return l.trust(theirs, "")
	}
	signer, err := l.consulsAuthority(activeRootPEM(theirs))
	if err != nil {
		return consulFailed(err)
	}
	bundle, err := ca.ParseCerts(ownRoot)
	if err != nil {
		return fmt.Errorf("Muster's root: %w", err)
	}
	bridge, err := signer.CrossSign(bundle[0])
	if err != nil {
		return fmt.Errorf("Consul's root: %w", err)
	}
	return l.trust(theirs, bridge)
}

// consulsAuthority finds a root's key in a snapshot. Consul's API has no way to add a root or to
// sign another authority, and a key set in its CA configuration is shown to operator:read.
func (l meshLink) consulsAuthority(root string) (*ca.Authority, error) {
	archive, _, err := l.consul.Snapshot().Save(nil)
	if err != nil {
		return nil, fmt.Errorf("cannot take a snapshot, which needs a management token: %w", err)
	}
	defer archive.Close()
	keys, err := consul.AuthorityKeys(archive)
	if err != nil {
		return nil, fmt.Errorf("cannot read its snapshot: %w", err)
	}
	for _, key := range keys {
		if authority, err := ca.Load(root, key); err == nil {
			return authority, nil
		}
	}
	return nil, errors.New("its snapshot does not have the root's key. -from must be in the primary datacenter. " +
		"If the provider is Vault, give Muster the same RootPKIPath and run this again")
}

func (l meshLink) trust(theirs *api.CARootList, bridge string) error {
	body := op.ConsulTrust{TrustDomain: theirs.TrustDomain, ChangeTrustDomain: l.changeDomain, Bridge: bridge}
	for _, root := range theirs.Roots {
		body.Roots = append(body.Roots, root.RootCertPEM)
	}
	if _, err := l.client.Raw().Write(consulTrustPath, body, nil, nil); err != nil {
		return fmt.Errorf("Muster: %w", err)
	}
	return nil
}

func activeRootPEM(list *api.CARootList) string {
	at := slices.IndexFunc(list.Roots, func(root *api.CARoot) bool { return root.Active })
	if at < 0 {
		return ""
	}
	return strings.TrimSpace(list.Roots[at].RootCertPEM)
}
