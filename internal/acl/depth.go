package acl

import (
	"fmt"
	"strings"
	"text/scanner"

	hclscanner "github.com/hashicorp/hcl/hcl/scanner"
	"github.com/hashicorp/hcl/hcl/token"
)

// maxDepth bounds the nesting of a policy, and the labels on one block. It is checked
// before parsing, since both parsers recurse without a limit. Each syntax needs its
// own check: in HCL, a string that holds "${" goes on past its closing quote.
const maxDepth = 16

var errTooDeep = fmt.Errorf("the rules are nested more than %d deep", maxDepth)

func hclTooDeep(text string) bool {
	// The parser changes line ends first, which decides where a heredoc ends.
	tokens := hclscanner.New([]byte(strings.ReplaceAll(text, "\r\n", "\n")))
	tokens.Error = func(token.Pos, string) {} // the parser reports them
	for depth := 0; depth <= maxDepth; {
		switch tokens.Scan().Type {
		case token.LBRACE, token.LBRACK:
			depth++
		case token.RBRACE, token.RBRACK:
			depth = max(depth-1, 0) // the parser passes over some stray braces
		case token.EOF:
			return false
		}
	}
	return true
}

// jsonTooDeep scans as Go, whose strings and comments end where JSON's do.
func jsonTooDeep(text string) bool {
	tokens := new(scanner.Scanner).Init(strings.NewReader(text))
	tokens.Error = func(*scanner.Scanner, string) {}
	for depth := 0; depth <= maxDepth; {
		switch tokens.Scan() {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case scanner.EOF:
			return false
		}
	}
	return true
}
