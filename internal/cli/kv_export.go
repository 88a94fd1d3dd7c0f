package cli

import (
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"strings"

	"github.com/hashicorp/consul/api"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"muster/internal/model"
)

var _ = register(
	command{
		name:     "kv export",
		args:     "[PREFIX]",
		synopsis: "Print the keys under a prefix as JSON",
		reach:    toServers,
		setup:    noFlags(kvExport),
	},
	command{
		name:     "kv import",
		args:     "DATA",
		synopsis: "Write the keys that kv export printed",
		help:     "DATA is the JSON itself, @FILE, or - for standard input. Nothing is written\nunless all of it can be read.",
		reach:    toServers,
		setup:    kvImport,
	},
)

// exportedPair is one entry of an export, in Consul's format.
type exportedPair struct {
	Key   string `json:"key"`
	Flags uint64 `json:"flags"`
	Value string `json:"value"` // base64
}

func kvExport(c *call) error {
	pairs, err := readPairs(c, true)
	if err != nil {
		return err
	}
	entries := make([]exportedPair, len(pairs))
	for i, pair := range pairs {
		entries[i] = exportedPair{pair.Key, pair.Flags, base64.StdEncoding.EncodeToString(pair.Value)}
	}
	encoder := json.NewEncoder(c.stdout)
	encoder.SetIndent("", "\t")
	return encoder.Encode(entries)
}

func kvImport(flags *flag.FlagSet) action {
	prefix := flags.String("prefix", "", "Put the keys under this `folder`")
	return func(c *call) error {
		data, err := c.data(c.arg(0))
		if err != nil {
			return fmt.Errorf("Error! Failed to read data: %w", err)
		}
		pairs, err := parseExport(data, *prefix)
		if err != nil {
			return fmt.Errorf("Error! Nothing was imported: %w", err)
		}
		for i, pair := range pairs {
			if _, err := c.client.KV().Put(pair, nil); err != nil {
				return fmt.Errorf("Error! Failed writing key %s, after %d of %d: %w", printable(pair.Key), i, len(pairs), err)
			}
			c.sayf("Imported: %s", printable(pair.Key))
		}
		return nil
	}
}

func parseExport(data []byte, prefix string) (api.KVPairs, error) {
	// An export redirected by PowerShell is UTF-16, with a byte order mark.
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	var entries []exportedPair
	if err := json.Unmarshal(text, &entries); err != nil {
		return nil, fmt.Errorf("expected the JSON list that kv export prints: %w", err)
	}
	prefix = strings.Trim(prefix, "/")
	if prefix != "" {
		prefix += "/"
	}
	pairs := make(api.KVPairs, len(entries))
	spellings := map[string]string{}
	for i, entry := range entries {
		if strings.Trim(entry.Key, "/") == "" {
			return nil, fmt.Errorf("entry %d has no key", i+1)
		}
		key, err := model.TidyKey(prefix + entry.Key)
		if err != nil {
			return nil, err
		}
		if other, taken := spellings[key]; taken && other != entry.Key {
			return nil, fmt.Errorf("%q and %q are both the key %q: remove or rename one", other, entry.Key, key)
		}
		spellings[key] = entry.Key
		value, err := base64.StdEncoding.DecodeString(entry.Value)
		if err != nil {
			return nil, fmt.Errorf("the value of %q is not base64: %w", entry.Key, err)
		}
		pairs[i] = &api.KVPair{Key: key, Flags: entry.Flags, Value: value}
	}
	return pairs, nil
}
