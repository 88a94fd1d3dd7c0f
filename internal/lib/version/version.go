// Package version says which Muster this is, and which Consul it stands in for.
package version

import "runtime/debug"

// ConsulAPI is the Consul release whose API Muster follows. Clients gate
// features on it, so it is what the fields called "Version" report.
const ConsulAPI = "1.22.0"

// Muster is this program's own version. Release builds set it with -ldflags.
var Muster = "0.2.0"

// Revision returns the commit this binary was built from, or "" if the build
// did not record one.
func Revision() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return ""
}
