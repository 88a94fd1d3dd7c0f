package cli

import (
	"cmp"
	"encoding/base64"
	"flag"
	"fmt"

	"github.com/hashicorp/consul/api"
)

var _ = register(
	command{name: "kv", synopsis: "Read and write the key-value store"},
	command{
		name:     "kv get",
		args:     "[KEY_OR_PREFIX]",
		synopsis: "Print a key's value, or list what is under a prefix",
		reach:    toServers,
		setup:    kvGet,
	},
	command{
		name:     "kv put",
		args:     "KEY [DATA]",
		synopsis: "Write a key",
		help:     "DATA is the value itself, @FILE for a file's content, or - for standard input.",
		reach:    toServers,
		setup:    kvPut,
	},
	command{
		name:     "kv delete",
		args:     "[KEY_OR_PREFIX]",
		synopsis: "Delete a key, or every key under a prefix",
		reach:    toServers,
		setup:    kvDelete,
	},
)

func missingKey() error { return usageErrorf("Error! Missing KEY argument") }

func kvGet(flags *flag.FlagSet) action {
	encode := flags.Bool("base64", false, "Print values in base64")
	detailed := flags.Bool("detailed", false, "Print indexes, flags and the session too")
	keysOnly := flags.Bool("keys", false, "List the keys under the prefix, without values")
	recurse := flags.Bool("recurse", false, "Print everything under the prefix")
	separator := flags.String("separator", "/", "With -keys, cut each key after the next occurrence of this `text`")
	return func(c *call) error {
		if *keysOnly && !*detailed {
			if *recurse && !c.given("separator") {
				*separator = ""
			}
			return listKeys(c, *separator)
		}
		pairs, err := readPairs(c, *recurse || *keysOnly)
		if err != nil {
			return err
		}
		for i, pair := range pairs {
			value := string(pair.Value)
			if *encode {
				value = base64.StdEncoding.EncodeToString(pair.Value)
			}
			switch {
			case *detailed:
				if i > 0 {
					c.sayf("")
				}
				printPairDetails(c, pair)
				if !*keysOnly {
					c.sayf("%-17s%s", "Value", value)
				}
			case *recurse:
				c.sayf("%s:%s", printable(pair.Key), value)
			default:
				c.sayf("%s", value)
			}
		}
		return nil
	}
}

func listKeys(c *call, separator string) error {
	keys, _, err := c.kv().Keys(c.key(), separator, c.query())
	if err != nil {
		return fmt.Errorf("Error querying agent: %w", err)
	}
	for _, key := range keys {
		c.sayf("%s", printable(key))
	}
	return nil
}

// readPairs reads the argument as a prefix, or as a key that must exist.
func readPairs(c *call, prefix bool) (api.KVPairs, error) {
	if prefix {
		pairs, _, err := c.kv().List(c.key(), c.query())
		if err != nil {
			return nil, fmt.Errorf("Error querying agent: %w", err)
		}
		return pairs, nil
	}
	if c.key() == "" {
		return nil, missingKey()
	}
	pair, _, err := c.kv().Get(c.key(), c.query())
	if err != nil {
		return nil, fmt.Errorf("Error querying agent: %w", err)
	}
	if pair == nil {
		return nil, fmt.Errorf("Error! No key exists at: %s", c.key())
	}
	return api.KVPairs{pair}, nil
}

func printPairDetails(c *call, pair *api.KVPair) {
	field := func(name string, value any) { c.sayf("%-17s%v", name, value) }
	field("CreateIndex", pair.CreateIndex)
	field("Flags", pair.Flags)
	field("Key", printable(pair.Key))
	field("LockIndex", pair.LockIndex)
	field("ModifyIndex", pair.ModifyIndex)
	field("Session", cmp.Or(pair.Session, "-"))
}

// casFlags declares -cas and -modify-index.
func casFlags(flags *flag.FlagSet, pair *api.KVPair) (cas *bool) {
	flags.Uint64Var(&pair.ModifyIndex, "modify-index", 0, "The `index` that -cas expects; 0 means that the key must not exist")
	return flags.Bool("cas", false, "Act only if the key is unchanged since -modify-index")
}

func checkCASFlags(c *call, cas bool) error {
	switch indexed := c.given("modify-index"); {
	case cas && !indexed:
		return usageErrorf("Must specify -modify-index with -cas!")
	case indexed && !cas:
		return usageErrorf("Cannot specify -modify-index without -cas!")
	}
	return nil
}

func kvPut(flags *flag.FlagSet) action {
	pair := &api.KVPair{}
	cas := casFlags(flags, pair)
	flags.Uint64Var(&pair.Flags, "flags", 0, "A `number` to store with the value")
	flags.StringVar(&pair.Session, "session", "", "The `ID` of the session for -acquire or -release")
	acquire := flags.Bool("acquire", false, "Write only if the session gets the key's lock")
	release := flags.Bool("release", false, "Write and give up the session's lock")
	flags.Duration("ttl", 0, "Delete the key after this `duration`, unless it is written again")
	encoded := flags.Bool("base64", false, "DATA is in base64")
	return func(c *call) (err error) {
		pair.Key = c.key()
		switch locking := *acquire || *release; {
		case pair.Key == "":
			return missingKey()
		case *acquire && *release, locking && *cas:
			return usageErrorf("Only one of -cas, -acquire or -release may be provided")
		case locking && pair.Session == "":
			return usageErrorf("Error! Missing -session (required with -acquire and -release)")
		case !locking && pair.Session != "":
			return usageErrorf("Cannot specify -session without -acquire or -release!")
		}
		if err := checkCASFlags(c, *cas); err != nil {
			return err
		}
		if pair.Value, err = c.data(c.arg(1)); err != nil {
			return fmt.Errorf("Error! Failed to read data: %w", err)
		}
		if *encoded {
			if pair.Value, err = base64.StdEncoding.AppendDecode(nil, pair.Value); err != nil {
				return fmt.Errorf("Error! Cannot base 64 decode data: %w", err)
			}
		}

		if err := requireHistory(c, "ttl"); err != nil {
			return err
		}
		kv := c.kv()
		c.addParams(c.givenParams("ttl"))
		written, success, refusal := true, "Data written to", ""
		switch {
		case *cas:
			refusal = fmt.Sprintf("Did not write to %s: CAS failed", pair.Key)
			written, _, err = kv.CAS(pair, nil)
		case *acquire:
			success, refusal = "Lock acquired on", "Did not acquire lock"
			written, _, err = kv.Acquire(pair, nil)
		case *release:
			success, refusal = "Lock released on", "Did not release lock"
			written, _, err = kv.Release(pair, nil)
		default:
			_, err = kv.Put(pair, nil)
		}
		if err != nil {
			return fmt.Errorf("Error! Failed writing data: %w", err)
		}
		if !written {
			return fmt.Errorf("Error! %s", refusal)
		}
		c.sayf("Success! %s: %s", success, pair.Key)
		return nil
	}
}

func kvDelete(flags *flag.FlagSet) action {
	pair := &api.KVPair{}
	cas := casFlags(flags, pair)
	recurse := flags.Bool("recurse", false, "Delete every key under the prefix")
	flags.Bool("purge", false, "Also forget the old values, so that nothing can be undeleted")
	return func(c *call) (err error) {
		pair.Key = c.key()
		if err := checkCASFlags(c, *cas); err != nil {
			return err
		}
		if err := requireHistory(c, "purge"); err != nil {
			return err
		}
		kv := c.kv()
		c.addParams(c.givenParams("purge"))
		deleted, what := true, "key"
		switch {
		case *recurse && *cas:
			return usageErrorf("Cannot specify both -cas and -recurse!")
		case *recurse:
			what = "keys with prefix"
			_, err = kv.DeleteTree(pair.Key, nil)
		case pair.Key == "":
			return missingKey()
		case *cas:
			deleted, _, err = kv.DeleteCAS(pair, nil)
		default:
			_, err = kv.Delete(pair.Key, nil)
		}
		if err != nil {
			return fmt.Errorf("Error! Did not delete %s %s: %w", what, pair.Key, err)
		}
		if !deleted {
			return fmt.Errorf("Error! Did not delete key %s: CAS failed", pair.Key)
		}
		c.sayf("Success! Deleted %s: %s", what, pair.Key)
		return nil
	}
}
