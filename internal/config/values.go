package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A parser reads one value of a tree. Numbers and booleans may be in quotes,
// as templates and flags give them.
type parser[T any] func(value any) (T, error)

// A setter merges one source's value for a key into the configuration.
type setter func(value any) error

// one replaces the target: the last source wins.
func one[T any](parse parser[T], target *T) setter {
	return func(value any) (err error) {
		*target, err = parse(value)
		return err
	}
}

// list appends to the target: sources add up.
func list[T any](parse parser[T], target *[]T) setter {
	return func(value any) error {
		for _, item := range items(value) {
			parsed, err := parse(item)
			if err != nil {
				return err
			}
			*target = append(*target, parsed)
		}
		return nil
	}
}

// table merges a block of freely named entries into the target.
func table[T any](parse parser[T], target *map[string]T) setter {
	return func(value any) error {
		if *target == nil {
			*target = map[string]T{}
		}
		for _, item := range items(value) {
			entries, err := object(item)
			if err != nil {
				return err
			}
			for _, name := range slices.Sorted(maps.Keys(entries)) {
				if (*target)[name], err = parse(entries[name]); err != nil {
					return fmt.Errorf("%q: %w", name, err)
				}
			}
		}
		return nil
	}
}

// all serves a key that sets several things.
func all(setters ...setter) setter {
	return func(value any) error {
		for _, set := range setters {
			if err := set(value); err != nil {
				return err
			}
		}
		return nil
	}
}

// items returns the items of a list, or any other value as the only item.
func items(value any) []any {
	if several, ok := value.([]any); ok {
		return several
	}
	return []any{value}
}

// wrongType names the value's type only, since the value may be a secret.
func wrongType(want string, value any) error {
	got := "a number"
	switch value.(type) {
	case string:
		got = "a string"
	case bool:
		got = "a boolean"
	case block:
		got = "a block"
	case []any:
		got = "a list"
	}
	return fmt.Errorf("expected %s, got %s", want, got)
}

func object(value any) (block, error) {
	if entries, ok := value.(block); ok {
		return entries, nil
	}
	return nil, wrongType("a block", value)
}

func text(value any) (string, error) {
	if s, ok := value.(string); ok {
		return s, nil
	}
	return "", wrongType("a string in quotes", value)
}

// fromText makes a parser of a function that reads a string.
func fromText[T any](parse func(string) (T, error)) parser[T] {
	return func(value any) (parsed T, err error) {
		s, err := text(value)
		if err != nil {
			return parsed, err
		}
		return parse(strings.TrimSpace(s))
	}
}

// fromScalar is like fromText, but takes numbers and booleans too.
func fromScalar[T any](want string, parse func(string) (T, bool)) parser[T] {
	return func(value any) (parsed T, err error) {
		switch value.(type) {
		case string, bool, int, float64, json.Number:
			s := strings.TrimSpace(fmt.Sprint(value))
			parsed, ok := parse(s)
			if !ok {
				return parsed, fmt.Errorf("expected %s, got %q", want, s)
			}
			return parsed, nil
		}
		return parsed, wrongType(want, value)
	}
}

var (
	word      = fromText(func(s string) (string, error) { return s, nil })
	lowercase = fromText(func(s string) (string, error) { return strings.ToLower(s), nil })
	network   = fromText(netip.ParsePrefix)
	ipAddress = fromText(parseIP)

	boolean = fromScalar("true or false", func(s string) (bool, bool) {
		b, err := strconv.ParseBool(s)
		return b, err == nil
	})

	duration = fromScalar(`a duration with a unit, such as "30s"`, func(s string) (time.Duration, bool) {
		d, err := time.ParseDuration(s)
		return d, err == nil && d >= 0
	})

	// timeout reads a time limit. Consul takes zero or less for "none".
	timeout = fromScalar(`a duration with a unit, such as "30s"`, func(s string) (time.Duration, bool) {
		d, err := time.ParseDuration(s)
		return max(d, 0), err == nil
	})

	// rate reads requests per second. Consul writes "no limit" as -1.
	rate = fromScalar("a number", func(s string) (float64, bool) {
		f, err := strconv.ParseFloat(s, 64)
		return max(f, 0), err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
	})

	count = integer[int](0, math.MaxInt32)
	port  = integer[int](-1, math.MaxUint16)

	// A mode must be in quotes, or HCL's 0660 would arrive here as 432.
	fileMode = fromText(func(s string) (fs.FileMode, error) {
		mode, err := strconv.ParseUint("0"+s, 8, 9)
		if err != nil {
			return 0, fmt.Errorf(`expected octal permissions such as "0660", got %q`, s)
		}
		return fs.FileMode(mode), nil
	})
)

func integer[T int | int64 | uint | uint32 | uint64](least, most int64) parser[T] {
	return fromScalar(fmt.Sprintf("a whole number from %d to %d", least, most), func(s string) (T, bool) {
		n, err := strconv.ParseFloat(s, 64) // some templates write 8500.0
		return T(n), err == nil && n == math.Trunc(n) && n >= float64(least) && n <= float64(most)
	})
}

// positive reads a duration that may not be zero.
func positive(value any) (time.Duration, error) {
	d, err := duration(value)
	if err == nil && d == 0 {
		return 0, errors.New("must be more than zero")
	}
	return d, err
}

// negated reads a disable_x key into a field that says whether x is on.
func negated(value any) (bool, error) {
	b, err := boolean(value)
	return !b, err
}

func oneOf(choices ...string) parser[string] {
	named := map[string]string{}
	for _, choice := range choices {
		named[choice] = choice
	}
	return byName(named)
}

// byName reads one of the map's keys, in any case.
func byName[T any](values map[string]T) parser[T] {
	return fromText(func(s string) (zero T, err error) {
		for name, value := range values {
			if strings.EqualFold(name, s) {
				return value, nil
			}
		}
		return zero, fmt.Errorf("expected one of %s, got %q", strings.TrimPrefix(strings.Join(slices.Sorted(maps.Keys(values)), ", "), ", "), s)
	})
}
