package model

import (
	"regexp"
	"strings"
)

var hostPort = regexp.MustCompile(`^(\[[^\[\]]*\]|[^:\[\]]*):([^:\[\]]*)$`)

// SplitHostPort is net.SplitHostPort for the packages that may not import net.
// Both results are empty if the address is not HOST:PORT or [HOST]:PORT.
func SplitHostPort(address string) (host, port string) {
	parts := hostPort.FindStringSubmatch(address)
	if parts == nil {
		return "", ""
	}
	return strings.Trim(parts[1], "[]"), parts[2]
}
