package cli

import (
	"cmp"
	"crypto/tls"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/api/grpcapi"
	"muster/internal/mesh/plan/client"
)

// grpcSettings are the way to the agent's gRPC port, for a proxy that cannot reach its HTTP API.
type grpcSettings struct {
	Address string
	TLS     bool   `json:",omitzero"`
	CAPEM   string `json:",omitzero"`

	caFile, caPath string
}

func (g *grpcSettings) declare(flags *flag.FlagSet) {
	flags.StringVar(&g.Address, "grpc-addr", "", "Get the plan from the agent's gRPC `address` (or "+api.GRPCAddrEnvName+"), and not by HTTP")
	flags.StringVar(&g.caFile, "grpc-ca-file", "", "A `file` of authorities to trust for gRPC (or "+api.GRPCCAFileEnvName+")")
	flags.StringVar(&g.caPath, "grpc-ca-path", "", "A `directory` of authorities to trust for gRPC (or "+api.GRPCCAPathEnvName+")")
}

// resolve adds what the environment says, and reads the authorities, since a bootstrap file may
// be used where their files are not.
func (g *grpcSettings) resolve(forHTTP api.TLSConfig) error {
	g.Address = cmp.Or(g.Address, os.Getenv(api.GRPCAddrEnvName))
	if g.Address == "" || g.CAPEM != "" {
		return nil
	}
	file := cmp.Or(g.caFile, os.Getenv(api.GRPCCAFileEnvName))
	directory := cmp.Or(g.caPath, os.Getenv(api.GRPCCAPathEnvName))
	g.TLS = g.TLS || file != "" || directory != "" || strings.HasPrefix(g.Address, "https://")
	if g.TLS && file == "" && directory == "" {
		file, directory = forHTTP.CAFile, forHTTP.CAPath
	}
	var err error
	g.CAPEM, err = readAuthorities(file, directory)
	return err
}

// readAuthorities returns the PEM in a file, or else in a directory's files.
func readAuthorities(file, directory string) (string, error) {
	var files []string
	switch {
	case file != "":
		files = append(files, file)
	case directory != "":
		entries, err := os.ReadDir(directory)
		if err != nil {
			return "", fmt.Errorf("Error reading the authorities: %w", err)
		}
		for _, each := range entries {
			if !each.IsDir() {
				files = append(files, filepath.Join(directory, each.Name()))
			}
		}
	}
	var all []byte
	for _, name := range files {
		text, err := os.ReadFile(name)
		if err != nil {
			return "", fmt.Errorf("Error reading the authorities: %w", err)
		}
		all = append(append(all, text...), '\n')
	}
	return string(all), nil
}

// opener returns the way to the plan: by gRPC if there is an address for it, and else by HTTP.
func (r *proxyRun) opener(c *call) (client.Opener, error) {
	if err := r.GRPC.resolve(c.config.TLSConfig); err != nil {
		return nil, err
	}
	if r.GRPC.Address == "" {
		host := c.config.Address
		if c.overUnixSocket() { // the client dials it whatever the host
			host = "localhost"
		}
		return client.HTTP(c.config.HttpClient, c.config.Scheme+"://"+host+c.config.PathPrefix, c.tokenSource(), r.Request), nil
	}
	var secure *tls.Config
	if r.GRPC.TLS {
		files := c.config.TLSConfig
		files.CAFile, files.CAPath, files.CAPem = "", "", []byte(r.GRPC.CAPEM)
		var err error
		if secure, err = api.SetupTLSConfig(&files); err != nil {
			return nil, fmt.Errorf("Error setting up TLS for gRPC: %w", err)
		}
	}
	transport, err := grpcapi.NewTransport(r.GRPC.Address, secure)
	if err != nil {
		return nil, usageErrorf("Invalid -grpc-addr: %w", err)
	}
	return client.HTTP(&http.Client{Transport: transport}, "http://agent", c.tokenSource(), r.Request), nil
}

// tokenSource reads the token's file again each time, if that is where the token came from.
func (c *connection) tokenSource() func() (string, error) {
	fromFile := func() (string, error) {
		text, err := os.ReadFile(c.config.TokenFile)
		return strings.TrimSpace(string(text)), err
	}
	if token, err := fromFile(); err == nil && token == c.config.Token {
		return fromFile
	}
	return func() (string, error) { return c.config.Token, nil }
}
