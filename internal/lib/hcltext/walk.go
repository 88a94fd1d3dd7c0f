package hcltext

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/tailscale/hujson"
)

// Walk reads HCL, or JSON if the text starts with a brace, and calls visit with each value
// and the keys that lead to it. Labels, nested objects and lists of objects all give
// the same paths, and an empty block has an empty value. Unlike Decode, Walk shows
// every value of a key that is repeated.
//
// The path is valid only during the call. Walk stops at visit's first error, and
// otherwise fails as Decode does.
func Walk(text string, maxDepth int, visit func(path []string, value string) error) (err error) {
	defer recoverInto(&err)
	if text, err = prepare(text); err != nil {
		return err
	}
	w := walker{maxDepth: maxDepth, visit: visit}
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		if err := checkJSONDepth(text, maxDepth); err != nil {
			return err
		}
		root, err := parseJSON(text)
		if err != nil {
			return err
		}
		w.json(nil, root.Value)
		return w.err
	}
	if err := checkHCLDepth(text, maxDepth); err != nil {
		return err
	}
	file, err := parser.Parse([]byte(text))
	if err != nil {
		return err
	}
	w.hcl(nil, file.Node)
	return w.err
}

type walker struct {
	maxDepth int
	visit    func(path []string, value string) error
	err      error // once it is set, nothing more is visited
}

func (w *walker) value(path []string, value string) {
	if len(path) > 0 {
		w.err = w.visit(path, value)
	}
}

func (w *walker) hcl(path []string, node ast.Node) {
	if w.err != nil {
		return
	}
	switch node := node.(type) {
	case *ast.LiteralType:
		w.value(path, fmt.Sprint(node.Token.Value()))
	case *ast.ListType:
		for _, item := range node.List {
			w.hcl(path, item)
		}
	case *ast.ObjectType:
		w.hcl(path, node.List)
	case *ast.ObjectList:
		if len(node.Items) == 0 {
			w.value(path, "")
		}
		for _, item := range node.Items {
			inner := path
			for _, key := range item.Keys {
				inner = append(inner, fmt.Sprint(key.Token.Value()))
			}
			if len(inner) > w.maxDepth { // the labels of nested blocks add up
				w.err = &DepthError{item.Pos().Line, w.maxDepth}
			}
			w.hcl(inner, item.Val)
		}
	}
}

func (w *walker) json(path []string, node hujson.ValueTrimmed) {
	if w.err != nil {
		return
	}
	switch node := node.(type) {
	case hujson.Literal:
		if isNull := node.Kind() == 'n'; !isNull {
			w.value(path, node.String())
		}
	case *hujson.Array:
		for _, item := range node.Elements {
			w.json(path, item.Value)
		}
	case *hujson.Object:
		if len(node.Members) == 0 {
			w.value(path, "")
		}
		for _, member := range node.Members {
			w.json(append(path, member.Name.Value.(hujson.Literal).String()), member.Value.Value)
		}
	}
}
