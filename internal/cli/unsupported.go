package cli

import (
	"fmt"
	"strings"
)

// unsupportedCommands names the feature behind each of Consul's commands that Muster lacks.
var unsupportedCommands = map[string]string{
	"troubleshoot":  "Envoy; try connect explain",
	"namespace":     "namespaces",
	"partition":     "admin partitions",
	"operator area": "network segments and areas",
}

// refuseUnsupported fails if args begin with such a command, whatever follows it.
func refuseUnsupported(args []string) error {
	for words := range min(len(args), 2) {
		if feature, found := unsupportedCommands[strings.Join(args[:words+1], " ")]; found {
			return fmt.Errorf("not supported: Muster does not have %s", feature)
		}
	}
	return nil
}
