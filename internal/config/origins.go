package config

import (
	"fmt"
	"net/url"
	"strings"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// origin reads a web origin, and spells it as a browser's Origin header does.
var origin = fromText(func(s string) (string, error) {
	if s == "*" {
		return s, nil
	}
	bare := strings.ToLower(strings.TrimSuffix(s, "/"))
	u, err := url.Parse(bare)
	if err != nil || u.Hostname() == "" || bare != u.Scheme+"://"+u.Host || strings.Contains(bare, "*") {
		return "", fmt.Errorf(`expected "*" or an origin with no path, such as "https://tools.example.com", got %q`, s)
	}
	return strings.TrimSuffix(bare, ":"+defaultPorts[u.Scheme]), nil
})

// hostName reads the name in a Host header. A port is dropped, since any port is allowed.
var hostName = fromText(func(s string) (string, error) {
	if s == "*" {
		return s, nil
	}
	u, err := url.Parse("//" + s)
	if err != nil || u.Hostname() == "" || u.Host != s || strings.Contains(s, "*") {
		return "", fmt.Errorf(`expected "*" or a host name, such as "consul.example.com", got %q`, s)
	}
	return strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")), nil
})
