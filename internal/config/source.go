package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"muster/internal/lib/hcltext"
)

const maxFileBytes = 2 << 20

// block is a parsed object. Its values are blocks, lists and scalars.
type block = map[string]any

// source is one file, -hcl fragment or flag.
type source struct {
	name string // as errors call it
	tree block
}

// readSources parses the given files, and those in the given directories. An
// empty format goes by each file's extension.
func readSources(paths []string, format string) ([]source, error) {
	if format != "" && !isFormat(format) {
		return nil, fmt.Errorf("-config-format must be hcl or json, not %q", format)
	}
	var sources []source
	for _, path := range paths {
		files, err := listFiles(path, format)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			tree, err := readFile(file, formatOf(file, format))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			sources = append(sources, source{file, tree})
		}
	}
	return sources, nil
}

func isFormat(name string) bool { return name == "hcl" || name == "json" }

func formatOf(path, forced string) string {
	if forced != "" {
		return forced
	}
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
}

// listFiles returns path, or the configuration files directly in it, by name.
func listFiles(path, format string) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		if !isFormat(formatOf(path, format)) {
			return nil, fmt.Errorf("%s: the name must end in .hcl or .json, unless -config-format is given", path)
		}
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		file := filepath.Join(path, entry.Name())
		if !isFormat(formatOf(file, format)) {
			continue
		}
		info, err := os.Stat(file) // follows links, which Kubernetes mounts are made of
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, file)
		}
	}
	return files, nil
}

func readFile(path, format string) (block, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := hcltext.ReadText(file, maxFileBytes)
	if errors.Is(err, hcltext.ErrTooLong) {
		return nil, fmt.Errorf("the file is over the limit of %d bytes; split it", maxFileBytes)
	}
	if err != nil {
		return nil, err
	}
	if format == "json" {
		return parseJSON(text)
	}
	return parseHCL(text)
}

func parseJSON(text string) (block, error) {
	value, err := hcltext.DecodeJSON(text, hcltext.FileDepth)
	if err != nil {
		return nil, hcltext.Redact(err)
	}
	switch tree := tidy(value).(type) {
	case nil:
		return nil, nil
	case block:
		return tree, nil
	default:
		return nil, wrongType("a JSON object", tree)
	}
}

func parseHCL(text string) (block, error) {
	tree, err := hcltext.Decode(text, hcltext.FileDepth)
	if err != nil {
		return nil, hcltext.Redact(err)
	}
	tidy(tree)
	return tree, nil
}

// tidy gives each thing one shape, in place: what is null or an empty list is
// absent, and a list of one block is that block.
func tidy(value any) any {
	switch value := value.(type) {
	case block:
		for name, item := range value {
			value[name] = tidy(item)
			if value[name] == nil {
				delete(value, name)
			}
		}
	case []block:
		return tidyList(value)
	case []any:
		return tidyList(value)
	}
	return value
}

func tidyList[T any](items []T) any {
	var list []any
	for _, item := range items {
		if item := tidy(item); item != nil {
			list = append(list, item)
		}
	}
	if len(list) == 0 {
		return nil
	}
	if only, ok := list[0].(block); ok && len(list) == 1 {
		return only
	}
	return list
}
