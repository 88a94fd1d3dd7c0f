package proxy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"muster/internal/mesh/plan"
)

// identityHeader tells the application which service is calling.
const identityHeader = "X-Forwarded-Client-Cert"

// isHopByHop reports whether a canonical name describes one connection, and not the message.
func isHopByHop(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade", "Http2-Settings":
		return true
	}
	return false
}

// sameHeader reports whether an application could take one name for the other. CGI and its heirs
// make no difference between a hyphen and an underscore.
func sameHeader(a, b string) bool {
	return len(a) == len(b) && strings.EqualFold(strings.ReplaceAll(a, "_", "-"), strings.ReplaceAll(b, "_", "-"))
}

// cleanHeader removes what must not be passed on, and returns a malformed name if it meets one.
// net/http's reader lets through a name with a space in it, which others may read as another.
func cleanHeader(header http.Header) (malformed string) {
	for _, listed := range header["Connection"] {
		for name := range strings.SplitSeq(listed, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
	for name := range header {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			malformed = name
			delete(header, name)
		case isHopByHop(name), sameHeader(name, identityHeader):
			delete(header, name)
		}
	}
	return malformed
}

// headerEdits are a route's changes to a message's headers, in order.
type headerEdits []headerEdit

type headerEdit struct {
	name    string
	replace bool
	value   template // nil to add nothing
}

func compileHeaderEdits(changes []plan.HeaderChange) (edits headerEdits, _ error) {
	for _, change := range changes {
		for _, name := range change.Remove {
			edits = append(edits, headerEdit{name: http.CanonicalHeaderKey(name), replace: true})
		}
		for step, values := range []map[string]string{change.Set, change.Add} {
			for name, value := range values {
				name = http.CanonicalHeaderKey(name)
				if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
					return nil, fmt.Errorf("the header %q cannot be set to %q", name, value)
				}
				parsed, _ := parseTemplate(value) // what is not a known variable stays as text
				edits = append(edits, headerEdit{name: name, replace: step == 0, value: parsed})
			}
		}
	}
	// The proxy frames each message itself, and alone says who the caller is.
	return slices.DeleteFunc(edits, func(e headerEdit) bool {
		return isHopByHop(e.name) || e.name == "Content-Length" || e.value != nil && sameHeader(e.name, identityHeader)
	}), nil
}

func (edits headerEdits) apply(header http.Header, r *record) {
	for _, edit := range edits {
		if edit.replace {
			delete(header, edit.name)
		}
		if edit.value == nil {
			continue
		}
		if value := edit.value.expand(r, ""); httpguts.ValidHeaderFieldValue(value) {
			header[edit.name] = append(slices.Clip(header[edit.name]), value)
		}
	}
}
