package model

import (
	"net"
	"testing"
)

func TestSplitHostPortAgreesWithNet(t *testing.T) {
	var try func(address string, more int)
	try = func(address string, more int) {
		wantHost, wantPort, _ := net.SplitHostPort(address)
		if host, port := SplitHostPort(address); host != wantHost || port != wantPort {
			t.Fatalf("%q: got %q and %q, want %q and %q", address, host, port, wantHost, wantPort)
		}
		if more > 0 {
			for _, next := range []string{"a", ":", "[", "]", "\n", "\xff"} {
				try(address+next, more-1)
			}
		}
	}
	try("", 6)
}

func TestJoinHostPortBracketsIPv6Once(t *testing.T) {
	for host, want := range map[string]string{"db": "db:80", "::1": "[::1]:80", "[::1]": "[::1]:80"} {
		if got := JoinHostPort(host, 80); got != want {
			t.Errorf("%q: got %q, want %q", host, got, want)
		}
	}
}
