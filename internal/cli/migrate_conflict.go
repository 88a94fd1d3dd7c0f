package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"muster/internal/migrate"
	"muster/internal/model"
)

const conflictCure = "Neither side was changed. To choose one, run muster migrate with -prefer consul or\n" +
	"-prefer muster, and for single records add -only NAME."

// maxVersionText bounds what is shown of each version.
const maxVersionText = 400

// describeConflict shows both versions. Of long ones it shows the part where they begin to differ.
func describeConflict(pair migrate.Pair) string {
	theirs, ours := []rune(describeVersion(pair.Consul)), []rune(describeVersion(pair.Muster))
	common := 0
	for common < min(len(theirs), len(ours)) && theirs[common] == ours[common] {
		common++
	}
	excerpt := func(text []rune) string {
		var before, after string
		if common > maxVersionText/2 {
			before, text = "...", text[common-maxVersionText/2:]
		}
		if len(text) > maxVersionText {
			after, text = "...", text[:maxVersionText]
		}
		return before + printable(string(text)) + after
	}
	return fmt.Sprintf("Conflict: %q of the %s has changed on both sides.\n  Consul: %s\n  Muster: %s", pair.Name(), pair.Kind, excerpt(theirs), excerpt(ours))
}

// describeVersion leaves out credentials.
func describeVersion(record *model.ImportRecord) string {
	var shown any
	switch {
	case record == nil:
		return "deleted"
	case record.Key != nil:
		return fmt.Sprintf("%q, flags %d", record.Key.Value, record.Key.Flags)
	case record.Entry != nil:
		return record.Entry.JSON
	case record.Token != nil:
		token := *record.Token
		token.SecretID, shown = "<hidden>", &token
	case record.Query != nil:
		query := *record.Query
		query.Token, shown = "<hidden>", &query
	case record.AuthMethod != nil:
		method := *record.AuthMethod
		method.Config, shown = "<hidden>", &method
	case record.Policy != nil:
		shown = record.Policy
	case record.Role != nil:
		shown = record.Role
	case record.BindingRule != nil:
		shown = record.BindingRule
	default:
		shown = record.Node
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(shown) // it was read from JSON
	return strings.TrimSpace(text.String())
}
