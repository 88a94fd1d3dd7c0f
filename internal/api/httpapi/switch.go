package httpapi

import (
	"net/http"
	"slices"
	"strings"

	"muster/internal/model"
)

// switches are the parameters that are on or off.
var switches = []string{
	"cached", "connect", "consistent", "dry-run", "expanded", "force", "global", "keys", "leader", "local-only", "logjson",
	"partial", "passing", "pem", "merge-central-config", "pretty", "primary", "prune", "purge", "raw", "recurse", "replace-existing-checks", "stale", "wan",
}

// conditions are the parameters that narrow a request, and whose second value would be lost.
var conditions = []string{"filter", "cas", "acquire", "release", "ttl", "to", "deleted"}

// normalizeParams rewrites the parameters so that each has one spelling: a switch that is on is
// "true", and one that is off is absent.
func (r *request) normalizeParams() error {
	for name, values := range r.query {
		isSwitch := slices.Contains(switches, name)
		if !isSwitch && !slices.Contains(conditions, name) {
			continue
		}
		if isSwitch {
			for i, text := range values {
				var err error
				if values[i], err = r.switchValue(name, text); err != nil {
					return err
				}
			}
		}
		if slices.ContainsFunc(values, func(value string) bool { return value != values[0] }) {
			return model.ErrInvalid.Errorf("Conflicting values for ?%s: give it once", name)
		}
		if isSwitch && values[0] == "false" {
			delete(r.query, name)
		}
	}
	return nil
}

func (r *request) switchValue(name, text string) (string, error) {
	// Python writes a bare flag as None. In a write that could as well mean "no".
	if text == "" || text == name || text == "None" && r.Method == http.MethodGet {
		return "true", nil
	}
	on, err := parseSwitch(name, text)
	if on {
		return "true", err
	}
	return "false", err
}

func parseSwitch(name, text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "1", "yes", "y", "on":
		return true, nil
	case "false", "f", "0", "no", "n", "off":
		return false, nil
	}
	return false, model.ErrInvalid.Errorf("Invalid value for ?%s: %.100q is neither true nor false", name, text)
}
