package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// The parsers of values that only a few keys take.
var (
	fileCount = integer[int](-1, math.MaxInt32)

	logLevel = byName(map[string]slog.Level{
		"trace": slog.LevelDebug - 4, "debug": slog.LevelDebug, "info": slog.LevelInfo,
		"warn": slog.LevelWarn, "warning": slog.LevelWarn, "err": slog.LevelError, "error": slog.LevelError,
	})

	syslogFacility = oneOf("KERN", "USER", "MAIL", "DAEMON", "AUTH", "SYSLOG", "LPR", "NEWS", "UUCP", "CRON",
		"AUTHPRIV", "FTP", "LOCAL0", "LOCAL1", "LOCAL2", "LOCAL3", "LOCAL4", "LOCAL5", "LOCAL6", "LOCAL7")

	domain = fromText(func(s string) (string, error) {
		if s == "" {
			return "", nil
		}
		name := dns.CanonicalName(strings.TrimPrefix(s, "."))
		if _, ok := dns.IsDomainName(name); !ok || name == "." || strings.ContainsAny(name, " \t\n") {
			return "", fmt.Errorf("%q is not a DNS name", s)
		}
		return name, nil
	})

	dogStatsdAddress = fromText(func(s string) (string, error) {
		_, port, err := net.SplitHostPort(s)
		if err == nil {
			_, err = net.LookupPort("udp", port)
		}
		if err != nil && s != "" && !strings.HasPrefix(s, "unix://") {
			return "", fmt.Errorf("expected HOST:PORT or unix://PATH, got %q", s)
		}
		return s, nil
	})

	plainPath   = regexp.MustCompile(`^/([\w-]+/)+$`)
	contentPath = fromText(func(s string) (string, error) {
		path := "/" + cmp.Or(strings.Trim(s, "/"), "ui") + "/"
		if !plainPath.MatchString(path) || strings.HasPrefix(path, "/v1/") || strings.HasPrefix(path, "/debug/") {
			return "", fmt.Errorf("%q must be a path of letters, digits, - and _, outside /v1 and /debug", s)
		}
		return path, nil
	})
)

// limit reads a cap, where Consul takes zero or less for "none".
func limit(value any) (int, error) {
	n, err := integer[int](math.MinInt32, math.MaxInt32)(value)
	return max(n, 0), err
}

// fileSize is limit for bytes on disk.
func fileSize(value any) (int64, error) {
	n, err := integer[int64](-1, 1<<50)(value)
	return max(n, 0), err
}

func (d *draft) addPrefixFilters(value any) error {
	var rules []string
	if err := list(word, &rules)(value); err != nil {
		return err
	}
	t := &d.Telemetry
	for _, rule := range rules {
		if prefix, ok := strings.CutPrefix(rule, "+"); ok {
			t.AllowedPrefixes = append(t.AllowedPrefixes, prefix)
		} else if prefix, ok := strings.CutPrefix(rule, "-"); ok {
			t.BlockedPrefixes = append(t.BlockedPrefixes, prefix)
		} else {
			d.warnf("%s: telemetry.prefix_filter: the rule %q is ignored, as it begins with neither + nor -", d.source, rule)
		}
	}
	return nil
}

func auditSink(value any) (LogFile, error) {
	file := LogFile{Mode: 0o600}
	var onlyChoice string
	fields := map[string]setter{
		"type":               one(oneOf("file"), &onlyChoice),
		"format":             one(oneOf("json"), &onlyChoice),
		"delivery_guarantee": one(oneOf("best-effort"), &onlyChoice),
		"path":               one(text, &file.Path),
		"mode":               one(fileMode, &file.Mode),
		"rotate_bytes":       one(fileSize, &file.RotateBytes),
		"rotate_duration":    one(duration, &file.RotateDuration),
		"rotate_max_files":   one(fileCount, &file.RotateMaxFiles),
	}
	sink, err := object(value)
	if err != nil {
		return file, err
	}
	for _, name := range slices.Sorted(maps.Keys(sink)) {
		set, ok := fields[strings.ToLower(name)]
		if !ok {
			return file, unknownKey(name, slices.Sorted(maps.Keys(fields)))
		}
		if err := set(sink[name]); err != nil {
			return file, fmt.Errorf("%s: %w", name, err)
		}
	}
	if file.Path == "" {
		return file, errors.New("path is required")
	}
	return file, nil
}
