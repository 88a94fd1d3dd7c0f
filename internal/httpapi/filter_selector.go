package httpapi

import (
	"fmt"
	"regexp"
	"strings"
)

const (
	// A word is a selector or a value. It matches alone too, so that no comparison is found inside a string.
	filterWord = "\"[^\"]*\"|`[^`]*`|[\\w./-]+"
	filterIn   = `(?:` + filterWord + `)\s+(not\s+)?in\s+([\w./]+)`
	filterTest = `([\w./]+)(?:\s+is\s+(?:not\s+)?empty|(\s*[=!]=\s*|\s+(?:not\s+)?(?:contains|matches)\s+)(?:` + filterWord + `))`
)

var (
	comparison    = regexp.MustCompile(filterIn + "|" + filterTest + "|" + filterWord)
	checkField    = regexp.MustCompile(`^Checks\.[A-Z]`)
	taggedAddress = regexp.MustCompile(`^([\w.]*TaggedAddresses)\.([\w/]+)\.(?:Address|Port)$`)
	notNative     = regexp.MustCompile(`^([\w.]*Connect\.Native)\s*([=!])=\s*\W?false\W?$`)
)

// adaptSelectors rewrites the selectors that Consul documents and the library cannot
// follow: a field of any item of a list, a field of a map's entry that may be
// missing, and a flag that is left out when it is false.
func adaptSelectors(expression string) string {
	return comparison.ReplaceAllStringFunc(expression, func(text string) string {
		if flag := notNative.FindStringSubmatch(text); flag != nil {
			return flag[1] + map[string]string{"=": " != true", "!": " == true"}[flag[2]]
		}
		parts := comparison.FindStringSubmatch(text)
		selector, operator := parts[2]+parts[3], parts[1]+parts[4]
		switch entry := taggedAddress.FindStringSubmatch(selector); {
		case checkField.MatchString(selector):
			return "(any Checks as Checks { " + text + " })"
		case entry == nil:
			return text
		case strings.Contains(operator, "!") || strings.Contains(operator, "not"):
			return fmt.Sprintf("(%q not in %s or %s)", entry[2], entry[1], text)
		default:
			return fmt.Sprintf("(%q in %s and %s)", entry[2], entry[1], text)
		}
	})
}
