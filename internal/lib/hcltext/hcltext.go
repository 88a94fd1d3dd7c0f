// Package hcltext reads HCL, and the JSON that may stand in its place, for
// configuration files, ACL rules and the CLI's files.
//
// The parsers recurse without a limit, and HCL's panics on some literals. Every function
// here takes a limit on nesting, and returns an error for any text that it cannot read.
package hcltext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl"
	"github.com/tailscale/hujson"
)

// FileDepth is the limit on nesting for a file that an operator writes.
const FileDepth = 64

// ErrNUL refuses a character that HCL's scanner can take for the end of the text.
var ErrNUL = errors.New("the text holds a NUL character")

// Decode reads HCL, or JSON if the text starts with a brace, into maps, lists and scalars.
// Each block becomes a list of maps. It fails with ErrNUL, a *DepthError or a syntax error.
func Decode(text string, maxDepth int) (tree map[string]any, err error) {
	defer recoverInto(&err)
	if text, err = prepare(text); err != nil {
		return nil, err
	}
	// The library's own JSON parser ends a string where HCL's does.
	if err := checkHCLDepth(text, maxDepth); err != nil {
		return nil, err
	}
	if err := hcl.Decode(&tree, text); err != nil {
		return nil, err
	}
	return tree, nil
}

// DecodeJSON reads JSON that may have comments and trailing commas. Numbers are
// json.Number, and a text of only space and comments is nil.
func DecodeJSON(text string, maxDepth int) (any, error) {
	if err := checkJSONDepth(text, maxDepth); err != nil {
		return nil, err
	}
	if _, err := hujson.Parse([]byte(text + "\nnull")); err == nil {
		return nil, nil
	}
	root, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	root.Standardize()
	decoder := json.NewDecoder(bytes.NewReader(root.Pack()))
	decoder.UseNumber()
	var value any
	err = decoder.Decode(&value)
	return value, err
}

func parseJSON(text string) (hujson.Value, error) {
	root, err := hujson.Parse([]byte(text + "\n")) // the newline ends a comment on the last line
	if err != nil {
		return root, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	return root, nil
}

func prepare(text string) (string, error) {
	if strings.ContainsRune(text, 0) {
		return "", ErrNUL
	}
	return strings.TrimPrefix(text, "\ufeff"), nil
}

// recoverInto must be deferred. HCL panics on some literals, such as a bad escape.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("invalid HCL: %v", cause)
	}
}
