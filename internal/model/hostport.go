package model

import (
	"regexp"
	"strconv"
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

// JoinHostPort is net.JoinHostPort for a numeric port. An IPv6 host may be in brackets already.
func JoinHostPort(host string, port int) string {
	host = strings.Trim(host, "[]")
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return host + ":" + strconv.Itoa(port)
}
