package state

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

// A layout describes stored types by what reaches the disk, so Go's names for
// them are free to change.
type layout struct{ lines []string }

func (l *layout) add(path string, t reflect.Type) {
	line := func(what any) { l.lines = append(l.lines, fmt.Sprint(path, " ", what)) }
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		l.add(path, t.Elem())
	case t.Implements(reflect.TypeFor[encoding.BinaryMarshaler]()):
		line(t)
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		line("bytes")
	case kind == reflect.Slice || kind == reflect.Array:
		l.add(path+"[]", t.Elem())
	case kind == reflect.Map:
		l.add(fmt.Sprintf("%s[%s]", path, t.Key().Kind()), t.Elem())
	case kind == reflect.Struct && t.NumField() > 0:
		l.addFields(path, t)
	default:
		line(kind)
	}
}

func (l *layout) addFields(path string, t reflect.Type) {
	_, positional := t.FieldByName("_")
	for i := range t.NumField() {
		field := t.Field(i)
		name, options, _ := strings.Cut(field.Tag.Get("cbor"), ",")
		if name == "" {
			name, options, _ = strings.Cut(field.Tag.Get("json"), ",")
			options += field.Tag.Get("cbor")
		}
		switch {
		case field.Anonymous && name == "":
			l.add(path, field.Type)
			continue
		case name == "-" || !field.IsExported():
			continue
		case positional:
			name = fmt.Sprint(i, ":", field.Name)
		case name == "":
			name = field.Name
		}
		if strings.Contains(options, "omit") {
			name += "?"
		}
		if level := fieldLevel(field); level > 1 {
			name += fmt.Sprint("@", level)
		}
		l.add(path+"."+name, field.Type)
	}
}

// topicKinds reads the source, since topics are not registered anywhere.
func topicKinds(t *testing.T) (kinds []string) {
	files, _ := filepath.Glob("*.go")
	literal := regexp.MustCompile(`Topic\{(?:kind: )?"([^"]+)"`)
	for _, file := range files {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range literal.FindAllSubmatch(source, -1) {
			kinds = append(kinds, string(match[1]))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(kinds)))
}

// Running servers and their disks hold what testdata/format.golden lists, with "?"
// after a field that is left out while it is zero, and "@" before a level.
func TestStoredNamesAndFieldsAreThoseOfTheFormat(t *testing.T) {
	var l layout
	l.add("entry", reflect.TypeFor[logEntry]())
	l.add("snapshot head", reflect.TypeFor[head]())
	l.add("snapshot section", reflect.TypeFor[section]())
	l.add("snapshot record", reflect.TypeFor[record[struct{}]]())
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		command := commands[name]
		label := fmt.Sprintf("command %s@%d", name, command.level)
		l.add(label+" arg", command.arg)
		l.add(label+" result", command.result)
	}
	for _, table := range tables {
		get := reflect.ValueOf(table.newTree()).MethodByName("Get")
		l.add("table "+table.tableName()+" value", get.Type().Out(0))
	}
	for _, kind := range topicKinds(t) {
		l.lines = append(l.lines, "topic "+kind)
	}
	slices.Sort(l.lines)

	const path = "testdata/format.golden"
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	golden := strings.Split(strings.TrimSpace(string(text)), "\n")
	for _, line := range golden {
		if !slices.Contains(l.lines, line) {
			t.Errorf("stored data has this, so it may not go or change: %s", line)
		}
	}
	for _, line := range l.lines {
		switch {
		case slices.Contains(golden, line):
		case !mayBeAdded(line, golden):
			t.Errorf("this needs `cbor:\",omitzero\" level:\"%d\"` or commandAt(%[1]d, ...): %s", Level, line)
		case *updateScenarios:
			text = append(text, line+"\n"...)
			require.NoError(t, os.WriteFile(path, text, 0o644))
		default:
			t.Errorf("this is new to the format; run with -update to add it: %s", line)
		}
	}
}

// mayBeAdded reports whether older builds are kept from meeting what a line describes.
// That a new table or topic stays empty at an older level is shown by the replayed log.
func mayBeAdded(line string, golden []string) bool {
	kind, name, _ := strings.Cut(line, " ")
	name, _, _ = strings.Cut(name, " ")
	isNew := !slices.ContainsFunc(golden, func(old string) bool { return strings.HasPrefix(old, kind+" "+name+" ") })
	switch {
	case kind == "topic", kind == "table" && isNew:
		return true
	case kind == "command" && strings.HasSuffix(name, fmt.Sprint("@", Level)):
		return true
	}
	return strings.Contains(line, fmt.Sprint("?@", Level))
}

func TestAnArgumentThatNoServerCouldReadStaysOutOfTheLog(t *testing.T) {
	_, err := RecordEvent.Proposal(model.NodeEvent{Time: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)})
	if !errors.Is(err, model.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
