package cli

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/lib/hcltext"
	"muster/internal/lib/loose"
	"muster/internal/security/ca"
)

var _ = register(
	command{name: "connect ca", synopsis: "Show and configure the mesh's certificate authority"},
	command{
		name:     "connect ca get-config",
		synopsis: "Print the authority's configuration as JSON",
		help:     "The output holds any private key or Vault token that was set.",
		reach:    toServers,
		setup:    noFlags(getCAConfig),
	},
	command{
		name:     "connect ca set-config",
		synopsis: "Replace the authority's configuration",
		help: "The file is JSON with a Provider and its Config, as get-config prints it. If it calls for\n" +
			"a new root, the present one signs that, and services move to it with no connection lost.",
		reach: toServers,
		setup: setCAConfig,
	},
)

func getCAConfig(c *call) error {
	config, _, err := c.client.Connect().CAGetConfig(c.query())
	if err != nil {
		return fmt.Errorf("Error querying CA configuration: %w", err)
	}
	return c.printJSON(config)
}

func setCAConfig(flags *flag.FlagSet) action {
	file := flags.String("config-file", "", "The `file` with the configuration, or - for standard input")
	force := flags.Bool("force-without-cross-signing", false,
		"Change the root even if the present one cannot sign it; new connections may fail for a moment")
	return func(c *call) error {
		if *file == "" {
			return usageErrorf("The -config-file flag is required")
		}
		config, err := readCAConfig(c, *file)
		if err != nil {
			return fmt.Errorf("Error reading config file: %w", err)
		}
		config.ForceWithoutCrossSigning = config.ForceWithoutCrossSigning || *force
		if _, err := c.client.Connect().CASetConfig(&config, nil); err != nil {
			return fmt.Errorf("Error setting CA configuration: %w", err)
		}
		settings, _ := json.Marshal(config.Config)                            // it has just been sent
		_, warnings, _ := ca.ParseSettings(config.Provider, string(settings)) // and the servers have accepted it
		for _, warning := range warnings {
			c.warnf("Warning: %s", warning)
		}
		c.sayf("Configuration updated!")
		return nil
	}
}

func readCAConfig(c *call, file string) (config api.CAConfig, _ error) {
	if file != "-" {
		file = "@" + file
	}
	data, err := c.data(file)
	if err != nil {
		return config, err
	}
	tree, err := hcltext.DecodeJSON(strings.TrimPrefix(string(data), "\ufeff"), hcltext.FileDepth)
	if err != nil {
		return config, err
	}
	unknown, err := loose.Decode(tree, &config)
	if err == nil && len(unknown) > 0 {
		err = fmt.Errorf("unknown key %q: the provider's settings go under Config", unknown[0])
	}
	return config, err
}
