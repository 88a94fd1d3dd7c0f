package model

import (
	"errors"
	"strings"
	"testing"
)

func expectInvalid(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" && err != nil || want != "" && (!errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want)) {
		t.Errorf("got %.200v, want %q", err, want)
	}
}

func TestATemplateIsBoundedByWhatItMakes(t *testing.T) {
	for _, c := range []struct {
		placeholders, nameBytes int
		want                    string
	}{
		{MaxQueryFill / MaxNameBytes, MaxNameBytes, ""},
		{MaxQueryFill/MaxNameBytes + 1, MaxNameBytes, "placeholders come to more than"},
		{1, MaxNameBytes + 1, "has 1025 bytes"},
		{5000, 900_000, "has 900000 bytes"},
	} {
		template := PreparedQuery{
			Template: QueryTemplate{Type: NamePrefixMatch}, Service: ServiceQuery{Service: strings.Repeat("${name.full}", c.placeholders)},
		}
		expectInvalid(t, template.Validate(), "")
		_, err := template.Render(strings.Repeat("n", c.nameBytes))
		expectInvalid(t, err, c.want)
	}
}

func TestAQueryIsBoundedInEntriesAndBytes(t *testing.T) {
	for want, service := range map[string]ServiceQuery{
		"":              {Service: strings.Repeat("s", MaxQueryBytes), Tags: make([]string, MaxQueryEntries)},
		"1025 tags":     {Service: "s", Tags: make([]string, MaxQueryEntries), NodeMeta: map[string]string{"k": "v"}},
		"bytes of text": {Service: "s", IgnoreCheckIDs: []string{strings.Repeat("c", MaxQueryBytes)}},
	} {
		expectInvalid(t, (&PreparedQuery{Name: "q", Service: service}).Validate(), want)
	}
}

func TestARegexpIsBoundedWithItsRepeatsWrittenOut(t *testing.T) {
	for expression, accepted := range map[string]bool{
		`^geo-db-(.*?)-([^\-]+?)$`:      true,
		`[a-z]{1,63}(\.[a-z]{1,63}){8}`: true,
		strings.Repeat(`a{1000}`, 4):    true,
		strings.Repeat(`a{1000}`, 5):    false,
		`(abcdefgh){1000,}`:             false,
	} {
		if _, err := CompileRegexp(expression); (err == nil) != accepted {
			t.Errorf("%s: %v", expression, err)
		}
	}
}

func TestASessionIsBounded(t *testing.T) {
	for want, session := range map[string]Session{
		"":             {Name: strings.Repeat("n", MaxSessionName), NodeChecks: make([]string, MaxSessionChecks)},
		"Invalid Name": {Name: strings.Repeat("n", MaxSessionName+1)},
		"1025 checks":  {NodeChecks: make([]string, MaxSessionChecks), ServiceChecks: []string{"c"}},
		"longer than":  {TTL: strings.Repeat("0", 1000) + "10s"},
	} {
		session.Node, session.Behavior = "n", ReleaseKeys
		expectInvalid(t, session.Validate(0), want)
	}
}
