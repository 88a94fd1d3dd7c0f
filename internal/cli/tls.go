package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net"
	"os"
	"regexp"
	"strings"
	"time"

	"muster/internal/model"
	"muster/internal/security/ca"
)

var _ = register(
	command{name: "tls", synopsis: "Make a certificate authority and certificates"},
	command{name: "tls ca", synopsis: "Make a certificate authority"},
	command{
		name:     "tls ca create",
		synopsis: "Write a new authority's certificate and key to the current directory",
		setup:    createAuthority,
	},
	command{name: "tls cert", synopsis: "Make certificates"},
	command{
		name:     "tls cert create",
		synopsis: "Write a new certificate and key to the current directory",
		help:     "Give one of -server, -client and -cli. The files are numbered, so none is replaced.",
		setup:    createCertificate,
	},
)

func createAuthority(flags *flag.FlagSet) action {
	days := flags.Int("days", 1825, "The `number` of days for which it is valid")
	domain := flags.String("domain", "consul", "The cluster's `domain`")
	commonName := flags.String("common-name", "", "The authority's `name`")
	clusterID := flags.String("cluster-id", "", "A `UUID` that names its trust domain")
	constrain := flags.Bool("name-constraint", false, "Let it sign only for localhost and the domain")
	alsoPermitted := listFlag(flags, "additional-name-constraint", "Another `domain` that -name-constraint allows")
	return func(c *call) error {
		if err := checkTLSFlags(*days, *domain); err != nil {
			return err
		}
		spec := ca.RootSpec{CommonName: *commonName, TTL: time.Duration(*days) * 24 * time.Hour}
		if spec.CommonName == "" {
			// Authorities that overlap during a change must have different names.
			spec.CommonName = "Consul Agent CA " + rand.Text()
		}
		if *clusterID != "" {
			if !model.IsUUID(*clusterID) {
				return usageErrorf("-cluster-id must be a UUID")
			}
			spec.TrustDomain = *clusterID + "." + *domain
		}
		if *constrain {
			spec.PermittedDomains = append([]string{*domain, "localhost"}, *alsoPermitted...)
		} else if len(*alsoPermitted) > 0 {
			return usageErrorf("-additional-name-constraint needs -name-constraint")
		}
		root, err := ca.NewRoot(spec)
		if err != nil {
			return err
		}
		return c.savePair(*domain+"-agent-ca", root.CertPEM, root.KeyPEM)
	}
}

func createCertificate(flags *flag.FlagSet) action {
	roles := map[string]*bool{
		"server": flags.Bool("server", false, "Make a server's certificate"),
		"client": flags.Bool("client", false, "Make a client agent's certificate"),
		"cli":    flags.Bool("cli", false, "Make a certificate for calling the HTTPS API"),
	}
	caFile := flags.String("ca", "#DOMAIN#-agent-ca.pem", "The authority's certificate `file`")
	keyFile := flags.String("key", "#DOMAIN#-agent-ca-key.pem", "The authority's key `file`")
	days := flags.Int("days", 365, "The `number` of days for which it is valid")
	datacenter := flags.String("dc", "dc1", "The `datacenter`")
	domain := flags.String("domain", "consul", "The cluster's `domain`")
	node := flags.String("node", "", "A server's node `name`, added as NAME.server.DC.DOMAIN")
	names := listFlag(flags, "additional-dnsname", "A DNS `name` besides localhost")
	addresses := listFlag(flags, "additional-ipaddress", "An IP `address` besides 127.0.0.1")
	return func(c *call) error {
		role, err := chosenRole(roles)
		if err != nil {
			return err
		}
		if err := checkTLSFlags(*days, *domain, *datacenter); err != nil {
			return err
		}
		name := role + "." + *datacenter + "." + *domain
		spec := ca.LeafSpec{CommonName: name, DNSNames: append([]string{name, "localhost"}, *names...), TTL: time.Duration(*days) * 24 * time.Hour}
		if *node != "" {
			if role != "server" {
				return usageErrorf("-node needs -server")
			}
			spec.DNSNames = append(spec.DNSNames, *node+"."+name)
		}
		for _, address := range append([]string{"127.0.0.1"}, *addresses...) {
			ip := net.ParseIP(strings.TrimSpace(address))
			if ip == nil {
				return usageErrorf("-additional-ipaddress: %q is not an IP address", address)
			}
			spec.IPs = append(spec.IPs, ip)
		}

		inDomain := strings.NewReplacer("#DOMAIN#", *domain).Replace
		cert, key, err := c.issue(inDomain(*caFile), inDomain(*keyFile), spec)
		if err != nil {
			return err
		}
		if role == "server" {
			c.sayf("==> WARNING: whoever holds a server's key can become a server and read all of the\n" +
				"    cluster's state, tokens included. Guard it as you do the authority's key.")
		}
		for n := 0; ; n++ {
			if err := c.savePair(fmt.Sprintf("%s-%s-%s-%d", *datacenter, role, *domain, n), cert, key); !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
}

func chosenRole(roles map[string]*bool) (string, error) {
	var chosen []string
	for role, given := range roles {
		if *given {
			chosen = append(chosen, role)
		}
	}
	if len(chosen) != 1 {
		return "", usageErrorf("Please provide either -server, -client, or -cli")
	}
	return chosen[0], nil
}

var dnsName = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)

// checkTLSFlags checks names that go into both a certificate and a file's name.
func checkTLSFlags(days int, names ...string) error {
	const century = 36500
	if days < 1 || days > century {
		return usageErrorf("-days must be from 1 to %d", century)
	}
	for _, name := range names {
		if !dnsName.MatchString(name) {
			return usageErrorf("%q cannot be part of a DNS name", name)
		}
	}
	return nil
}

// issue returns a new certificate and its key, in PEM.
func (c *call) issue(caFile, keyFile string, spec ca.LeafSpec) (cert, key string, _ error) {
	caPEM, certErr := os.ReadFile(caFile)
	caKeyPEM, keyErr := os.ReadFile(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return "", "", fmt.Errorf("Error reading the authority, which 'tls ca create' makes: %w", err)
	}
	authority, err := ca.Load(string(caPEM), string(caKeyPEM))
	if err != nil {
		return "", "", fmt.Errorf("Error loading %s and %s: %w", caFile, keyFile, err)
	}
	c.sayf("==> Using %s and %s", caFile, keyFile)
	holder, key, err := ca.NewKey()
	if err != nil {
		return "", "", err
	}
	cert, err = authority.Issue(spec, holder.Public())
	return cert, key, err
}

// savePair writes both files or neither, and fails with fs.ErrExist rather than replace one.
func (c *call) savePair(stem, cert, key string) error {
	certFile, keyFile := stem+".pem", stem+"-key.pem"
	if err := createFile(certFile, cert, 0o644); err != nil {
		return err
	}
	if err := createFile(keyFile, key, 0o600); err != nil {
		return errors.Join(err, os.Remove(certFile))
	}
	c.sayf("==> Saved %s\n==> Saved %s", certFile, keyFile)
	return nil
}

func createFile(path, content string, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
