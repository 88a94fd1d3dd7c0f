package hcltext

import (
	"fmt"
	"strings"
	"text/scanner"

	hclscanner "github.com/hashicorp/hcl/hcl/scanner"
	"github.com/hashicorp/hcl/hcl/token"
)

// A DepthError says that a text is nested more deeply than its reader allows.
type DepthError struct{ Line, Limit int }

func (e *DepthError) Error() string {
	return fmt.Sprintf("line %d: nested more than %d levels deep", e.Line, e.Limit)
}

// checkHCLDepth limits the brackets that are open at once, and the keys before one
// block, since `a b {}` means `a { b {} }`. JSON needs a check of its own, because in HCL
// a string that holds "${" goes on past its closing quote.
func checkHCLDepth(text string, limit int) error {
	// The parser changes line ends first, which decides where a heredoc ends.
	tokens := hclscanner.New([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	tokens.Error = func(token.Pos, string) {} // the parser reports them
	depth, keys, previous := 0, 0, token.EOF
	for t := tokens.Scan(); t.Type != token.EOF; t = tokens.Scan() {
		switch t.Type {
		case token.COMMENT:
			continue
		case token.LBRACE, token.LBRACK:
			depth++
			if depth > limit || keys > limit {
				return &DepthError{t.Pos.Line, limit}
			}
		case token.RBRACE, token.RBRACK:
			// The parser passes over some stray braces, and one in place of a value closes nothing.
			if previous != token.ASSIGN {
				depth = max(depth-1, 0)
			}
		}
		if isKey := (t.Type == token.IDENT || t.Type == token.STRING) && previous != token.ASSIGN; isKey {
			keys++
		} else {
			keys = 0
		}
		previous = t.Type
	}
	return nil
}

// checkJSONDepth uses Go's scanner, whose strings and comments end where JSON's do.
func checkJSONDepth(text string, limit int) error {
	tokens := new(scanner.Scanner).Init(strings.NewReader(text))
	tokens.Error = func(*scanner.Scanner, string) {} // the parser reports them
	depth := 0
	for t := tokens.Scan(); t != scanner.EOF; t = tokens.Scan() {
		switch t {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth > limit {
			return &DepthError{tokens.Line, limit}
		}
	}
	return nil
}
