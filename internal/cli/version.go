package cli

import (
	"flag"
	"fmt"

	"muster/internal/lib/version"
)

var _ = register(command{
	name:     "version",
	synopsis: "Print Muster's version and the Consul API level it follows",
	setup: func(flags *flag.FlagSet) action {
		format := formatFlag(flags)
		return func(c *call) error {
			if *format == "json" {
				return c.printJSON(struct{ Version, MusterVersion, Revision, Prerelease string }{
					Version:       version.ConsulAPI,
					MusterVersion: version.Muster,
					Revision:      version.Revision(),
				})
			}
			c.sayf("%s", versionText())
			return nil
		}
	},
})

// versionText starts as Consul's does, because provisioning scripts take the
// second word as the version to gate features on.
func versionText() string {
	text := fmt.Sprintf("Consul v%s API, implemented by Muster v%s", version.ConsulAPI, version.Muster)
	if revision := version.Revision(); revision != "" {
		text += "\nRevision " + revision
	}
	return text
}
