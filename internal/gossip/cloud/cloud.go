// Package cloud finds addresses to join by asking a cloud provider, given a
// go-discover string such as "provider=aws tag_key=role tag_value=server".
//
// Azure, GCE and Kubernetes are go-discover's providers. They are imported one by one,
// because its root package, and with it its parser, links in all fifteen.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A provider returns the addresses that match the settings of a go-discover string.
type provider func(ctx context.Context, args map[string]string) ([]string, error)

// Discover returns the addresses that a go-discover string stands for, of which
// there is at least one. Errors never quote the string, which may hold secrets.
func Discover(ctx context.Context, spec string) ([]string, error) {
	args, err := parse(spec)
	if err != nil {
		return nil, err
	}
	name := args["provider"]
	source, err := providerNamed(name)
	if err != nil {
		return nil, err
	}
	addrs, err := source(ctx, args)
	if err != nil {
		return nil, fmt.Errorf("ask %s: %w", name, err)
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("%s lists no matching instance", name)
	}
	return addrs, nil
}

// Validate returns the error that Discover would give without asking the provider.
func Validate(spec string) error {
	args, err := parse(spec)
	if err != nil {
		return err
	}
	_, err = providerNamed(args["provider"])
	return err
}

// Warnings describes the settings of a valid string that Discover will not follow.
func Warnings(spec string) []string {
	args, err := parse(spec)
	if err != nil || args["provider"] != "aws" {
		return nil
	}
	return awsWarnings(args)
}

func providerNamed(name string) (provider, error) {
	switch name {
	case "aws":
		return discoverAWS, nil
	case "azure", "gce", "k8s":
		return largeProvider(name)
	}
	return nil, fmt.Errorf("unknown provider %q: Muster has aws, azure, gce and k8s", name)
}

// pair matches key=value, where a value with spaces is in double quotes. An
// unquoted value may hold "=", as base64 secrets and label selectors do.
var pair = regexp.MustCompile(`^\s*(\w+)\s*=("(?:[^"\\]|\\.)*"|[^\s"]*)(?:\s+|$)`)

func parse(spec string) (map[string]string, error) {
	args := map[string]string{}
	for spec != "" {
		match := pair.FindStringSubmatch(spec)
		if match == nil {
			return nil, fmt.Errorf("setting %d is not key=value, with double quotes around a value that has spaces", len(args)+1)
		}
		key, value := match[1], match[2]
		if _, twice := args[key]; twice {
			return nil, fmt.Errorf("%s is given twice", key)
		}
		if strings.HasPrefix(value, `"`) {
			var err error
			if value, err = strconv.Unquote(value); err != nil {
				return nil, errors.New(key + " has a bad backslash escape")
			}
		}
		args[key], spec = value, spec[len(match[0]):]
	}
	return args, nil
}
