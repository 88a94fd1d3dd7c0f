package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"muster/internal/model"
)

const rollbackHelp = "It goes back to the value before the present one, or to the version that -to names. That is a new write, which can be rolled back in turn."

var _ = register(
	command{
		name: "kv history", args: "[KEY_OR_PREFIX]", synopsis: "List a key's versions, or what changed under a prefix",
		help:  "Values and their writers are shown to those who may write the key. The oldest version comes first.",
		reach: toServers, setup: keySubject.history,
	},
	command{name: "kv rollback", args: "KEY", synopsis: "Write an earlier version of a key again", help: rollbackHelp, reach: toServers, setup: keySubject.rollback},
	command{name: "config history", synopsis: "List a configuration entry's versions", reach: toServers, setup: entrySubject.history},
	command{name: "config rollback", synopsis: "Write an earlier version of a configuration entry again", help: rollbackHelp, reach: toServers, setup: entrySubject.rollback},
	command{name: "acl policy history", synopsis: "List a policy's versions", reach: toServers, setup: policySubject.history},
	command{name: "acl policy rollback", synopsis: "Write an earlier version of a policy again", help: rollbackHelp, reach: toServers, setup: policySubject.rollback},
)

// A subjectKind is how the commands name and show one kind of subject.
type subjectKind struct {
	kind model.SubjectKind
	// naming declares the flags that name a subject, and returns what reads them.
	naming func(*flag.FlagSet) func(*call) (string, error)
	text   func(value []byte) string
}

var (
	keySubject = subjectKind{
		kind: model.KeySubject,
		naming: func(*flag.FlagSet) func(*call) (string, error) {
			return func(c *call) (string, error) { return c.key(), nil }
		},
		text: func(value []byte) string {
			if !utf8.Valid(value) {
				return fmt.Sprintf("(%d bytes that are not text)", len(value))
			}
			return string(value)
		},
	}
	entrySubject = subjectKind{
		kind: model.EntrySubject,
		naming: func(flags *flag.FlagSet) func(*call) (string, error) {
			kind := flags.String("kind", "", "The entry's `kind`; service-intentions for a service's intentions")
			name := flags.String("name", "", "The entry's `name`")
			return func(*call) (string, error) {
				if *kind == "" || *name == "" {
					return "", usageErrorf("Must specify -kind and -name")
				}
				return *kind + "/" + *name, nil
			}
		},
		text: func(value []byte) string {
			var record map[string]any
			decoder := json.NewDecoder(bytes.NewReader(value))
			decoder.UseNumber()
			_ = decoder.Decode(&record) // the agent made it
			delete(record, "CreateIndex")
			delete(record, "ModifyIndex")
			indented, _ := json.MarshalIndent(record, "", "  ")
			return string(indented)
		},
	}
	policySubject = subjectKind{
		kind: model.PolicySubject,
		naming: func(flags *flag.FlagSet) func(*call) (string, error) {
			id, name := flags.String("id", "", "The policy's whole `ID`"), flags.String("name", "", "The policy's `name`")
			return func(*call) (string, error) {
				if (*id == "") == (*name == "") {
					return "", usageErrorf("Must specify either -id or -name")
				}
				return *id + *name, nil
			}
		},
		text: func(value []byte) string {
			var p model.Policy
			_ = json.Unmarshal(value, &p) // the agent made it
			return fmt.Sprintf("Name: %s\nDescription: %s\nDatacenters: %s\nRules:\n%s", p.Name, p.Description, strings.Join(p.Datacenters, ", "), p.Rules)
		},
	}
)

// windowFlags declares -since and -limit, and returns the limit.
func windowFlags(flags *flag.FlagSet) *int {
	flags.String("since", "", "Leave out what is older than this `time`, such as 2h or 2026-03-01T03:00:00Z")
	return flags.Int("limit", 1000, "List at most this `number` of the newest changes")
}

func (c *call) noteLimit(listed, limit int) {
	if listed == limit {
		c.warnf("Only the newest %d are listed; raise -limit for more.", limit)
	}
}

func (k subjectKind) history(flags *flag.FlagSet) action {
	naming, limit, format := k.naming(flags), windowFlags(flags), formatFlag(flags)
	whole := flags.Bool("values", false, "Print each value whole, not its difference from the one before")
	recurse := new(bool)
	if k.kind == model.KeySubject {
		recurse = flags.Bool("recurse", false, "List the changes to every key under the prefix, without values")
	}
	return func(c *call) error {
		name, err := naming(c)
		if err != nil {
			return err
		}
		var versions []model.Version
		if err := c.getWith(fmt.Sprintf("/v1/history/%s/%s", k.kind, name), c.givenParams("recurse", "since", "limit"), &versions); err != nil {
			return fmt.Errorf("Error reading the history: %w", err)
		}
		defer c.noteLimit(len(versions), *limit)
		if *format == "json" {
			return c.printJSON(versions)
		}
		if len(versions) == 0 {
			return fmt.Errorf("History keeps no such change to %q", name)
		}
		slices.Reverse(versions)
		if *recurse {
			printChanges(c, versions)
		} else {
			k.printVersions(c, versions, *whole)
		}
		return nil
	}
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func describeAuthor(author model.Author) (text string) {
	if author.AccessorID != "" {
		text += " by token " + author.AccessorID
	}
	if author.Node != "" {
		text += " on node " + printable(author.Node)
	}
	return text
}

func printChanges(c *call, versions []model.Version) {
	rows := table{{"Time", "Index", "Change", "Key", "Token", "Node"}}
	for _, v := range versions {
		rows.add(timestamp(v.Time), v.Index, v.Change, v.Name, cmp.Or(v.Author.AccessorID, "-"), cmp.Or(v.Author.Node, "-"))
	}
	c.printTable(rows)
}

func (k subjectKind) printVersions(c *call, versions []model.Version, whole bool) {
	var before *model.Version
	for _, v := range versions {
		heading := fmt.Sprintf("Version %d: written before history begins", v.Index)
		if v.Change != "" {
			heading = fmt.Sprintf("Version %d: %s at %s%s", v.Index, v.Change, timestamp(v.Time), describeAuthor(v.Author))
		}
		switch {
		case !v.Expires.IsZero():
			heading += fmt.Sprintf(" (current, expires at %s)", timestamp(v.Expires))
		case v.Current:
			heading += " (current)"
		}
		c.sayf("%s", heading)
		if !v.Hidden && !v.Change.Removes() {
			k.printValue(c, before, v)
		}
		before = &v
		if whole || v.Change.Removes() {
			before = nil
		}
	}
	if versions[0].Hidden {
		c.warnf("Values and their writers are shown only to a token that may write here.")
	}
}

// printValue prints a version's value, or how it differs from the one before if there is one.
func (k subjectKind) printValue(c *call, before *model.Version, v model.Version) {
	text := strings.TrimSuffix(k.text(v.Value), "\n") + "\n"
	if before != nil {
		if before.Flags != v.Flags {
			c.sayf("    (flags %d, were %d)", v.Flags, before.Flags)
		}
		earlier := strings.TrimSuffix(k.text(before.Value), "\n") + "\n"
		if _, hunks, differs := strings.Cut(string(diff.Diff("", []byte(earlier), "", []byte(text))), "\n@@"); differs {
			text = "@@" + hunks
		}
	}
	for line := range strings.Lines(text) {
		c.sayf("    %s", printable(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}
}

func (k subjectKind) rollback(flags *flag.FlagSet) action {
	naming, format := k.naming(flags), formatFlag(flags)
	flags.Uint64("to", 0, "The `index` of the version to go back to")
	expected := flags.Uint64("modify-index", 0, "Act only if the ModifyIndex is still this `index`; 0 means that it must not exist")
	dryRun := flags.Bool("dry-run", false, "Show what would change, and write nothing")
	return func(c *call) error {
		name, err := naming(c)
		if err != nil {
			return err
		}
		params := c.givenParams("to", "dry-run")
		if c.given("modify-index") {
			params.Set("cas", strconv.FormatUint(*expected, 10))
		}
		var done model.Rollback
		if err := c.putWith(fmt.Sprintf("/v1/rollback/%s/%s", k.kind, name), params, nil, &done); err != nil {
			return fmt.Errorf("Error! Did not roll back %s: %w", printable(name), err)
		}
		if *format == "json" {
			return c.printJSON(done)
		}
		k.printValue(c, done.From, done.To)
		if *dryRun {
			c.sayf("Nothing was written. To make exactly this change, give -to=%d -modify-index=%d.", done.To.Index, done.ModifyIndex)
		} else {
			c.sayf("Success! Rolled back %s to version %d", printable(name), done.To.Index)
		}
		return nil
	}
}

// requireHistory keeps ?ttl and ?purge from an agent that would ignore them and report success.
func requireHistory(c *call, flag string) error {
	if !c.given(flag) {
		return nil
	}
	var versions []model.Version
	err := c.getWith("/v1/history/kv/"+cmp.Or(c.key(), "-"), url.Values{"limit": {"1"}}, &versions)
	if err != nil && strings.Contains(err.Error(), "response code: 404") {
		return fmt.Errorf("Error! This agent does not know -%s, so nothing was changed: upgrade it first", flag)
	}
	return nil // the write itself reports any other failure
}
