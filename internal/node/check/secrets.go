package check

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"muster/internal/model"
)

// secrets are the credentials in a check's definition, longest first. Its output
// goes to the catalog and the log, and a service or program may repeat them in it.
type secrets []string

// shortestSecret keeps a value such as "true" or "json" from being hidden wherever it
// occurs. A name=value pair is hidden whatever the value's length.
const shortestSecret = 6

var (
	urlInText    = regexp.MustCompile(`\w://[^\s'"]+`)
	userInfo     = regexp.MustCompile(`^(?:\w+://)?([^/?#]+)@`)
	secretHeader = regexp.MustCompile(`(?i)auth|cookie|key|password|secret|token`)
)

func secretsOf(probe model.Probe) secrets {
	var s secrets
	inArgs := urlInText.FindAllString(strings.Join(probe.Args, " "), -1)
	for _, address := range append(inArgs, probe.HTTP, probe.TCP, probe.UDP, probe.GRPC, probe.H2PING) {
		s.addAddress(address)
	}
	for name, values := range probe.Header {
		if secretHeader.MatchString(name) {
			for _, value := range values {
				s.addValue(value)
				s.addValue(value[strings.IndexByte(value, ' ')+1:]) // without "Bearer"
			}
		}
	}
	slices.SortFunc(s, func(a, b string) int { return len(b) - len(a) })
	return s
}

func (s *secrets) addAddress(address string) {
	if match := userInfo.FindStringSubmatch(address); match != nil {
		user, password, hasPassword := strings.Cut(match[1], ":")
		s.add(match[1] + "@")
		s.addValue(password)
		if !hasPassword {
			s.addValue(user) // a token in the place of a name
		}
		plain, _ := url.PathUnescape(user + ":" + password)
		s.addValue(base64.StdEncoding.EncodeToString([]byte(plain)))
	}
	_, query, _ := strings.Cut(address, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if _, value, named := strings.Cut(pair, "="); named {
			s.add(pair)
			s.addValue(value)
		} else {
			s.addValue(pair)
		}
	}
}

func (s *secrets) addValue(value string) {
	if len(value) >= shortestSecret {
		s.add(value)
	}
}

// maxSecrets bounds the cost of hiding for a URL with thousands of parameters. Muster's
// own messages leave out credentials anyway; the list matters only for what a service
// or program repeats.
const maxSecrets = 200

func (s *secrets) add(text string) {
	plain, _ := url.QueryUnescape(text)
	for _, form := range []string{text, plain} {
		if form != "" && len(*s) < maxSecrets && !slices.Contains(*s, form) {
			*s = append(*s, form)
		}
	}
}

// hide overwrites each secret with as many x's. Keeping the length matters: a partial
// secret at the end of what was read stays beyond the limit, and is cut off.
func (s secrets) hide(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, strings.Repeat("x", len(secret)))
	}
	return text
}

// longest returns how far past a limit to read, so that a secret across it is seen whole.
func (s secrets) longest() int {
	if len(s) == 0 {
		return 0
	}
	return len(s[0])
}
