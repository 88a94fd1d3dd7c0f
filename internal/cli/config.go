package cli

import (
	"flag"
	"fmt"

	"muster/internal/agent"
)

var _ = register(
	command{
		name:     "validate",
		args:     "FILE_OR_DIRECTORY...",
		synopsis: "Check configuration files without starting an agent",
		help:     "Give everything the agent would load, since the whole is what is checked.",
		setup:    validate,
	},
	command{
		name:     "reload",
		synopsis: "Have the agent read its configuration again",
		help:     "If the new configuration is wrong, this fails and the old one stays in force.",
		reach:    toAgent,
		setup:    noFlags(reload),
	},
)

func validate(flags *flag.FlagSet) action {
	format := flags.String("config-format", "", "Read every file in this `format`, hcl or json, whatever its extension")
	quiet := flags.Bool("quiet", false, "Print nothing if the configuration is valid")
	return func(c *call) error {
		warnings, err := agent.Validate(c.args, *format)
		if err != nil {
			return fmt.Errorf("Config validation failed: %w", err)
		}
		if !*quiet {
			for _, warning := range warnings {
				c.warnf("Warning: %s", warning)
			}
			c.sayf("Configuration is valid!")
		}
		return nil
	}
}

func reload(c *call) error {
	if err := c.client.Agent().Reload(); err != nil {
		return fmt.Errorf("Error reloading: %w", err)
	}
	c.sayf("Configuration reload triggered")
	return nil
}
