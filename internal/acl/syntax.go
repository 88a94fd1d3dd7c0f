package acl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/tailscale/hujson"
)

const (
	// maxExpanded bounds the paths of a policy's settings, in bytes. One long name above
	// a long list would cost their product.
	maxExpanded = 8 << 20
	keyOverhead = 16
)

// A setting is one value in a policy and the keys that lead to it. HCL's labels,
// nested objects and lists of objects all come down to this. An empty block has
// an empty value.
type setting struct {
	path  []string
	value string
}

// settings reads HCL or JSON. It walks syntax trees, because decoding into maps
// would let a repeated key replace a deny.
func settings(text string) (found []setting, err error) {
	defer func() {
		// HCL 1 panics on some literals, such as a bad escape.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("invalid HCL: %v", cause)
		}
	}()
	text = strings.TrimPrefix(text, "\ufeff")
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("the rules hold a NUL character") // HCL 1 can take it for the end
	}
	var w walker
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		if jsonTooDeep(text) {
			return nil, errTooDeep
		}
		root, err := hujson.Parse([]byte(text + "\n"))
		if err != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
		}
		w.json(nil, root.Value)
	} else {
		if hclTooDeep(text) {
			return nil, errTooDeep
		}
		file, err := parser.Parse([]byte(text))
		if err != nil {
			return nil, err
		}
		w.hcl(nil, file.Node)
	}
	return w.found, w.err
}

type walker struct {
	found []setting
	size  int // of their paths
	err   error
}

func (w *walker) add(path []string, value string) {
	if len(path) == 0 {
		return
	}
	for _, key := range path {
		w.size += keyOverhead + len(key)
	}
	if w.size > maxExpanded {
		w.err = fmt.Errorf("the rules come to more than %d MiB with the names repeated for each value", maxExpanded>>20)
		return
	}
	w.found = append(w.found, setting{slices.Clone(path), value})
}

func (w *walker) within(path []string) bool {
	if len(path) > maxDepth {
		w.err = errTooDeep
	}
	return w.err == nil
}

func (w *walker) hcl(path []string, node ast.Node) {
	if !w.within(path) {
		return
	}
	switch node := node.(type) {
	case *ast.LiteralType:
		w.add(path, fmt.Sprint(node.Token.Value()))
	case *ast.ListType:
		for _, item := range node.List {
			w.hcl(path, item)
		}
	case *ast.ObjectType:
		w.hcl(path, node.List)
	case *ast.ObjectList:
		if len(node.Items) == 0 {
			w.add(path, "")
		}
		for _, item := range node.Items {
			inner := path
			for _, key := range item.Keys {
				inner = append(inner, fmt.Sprint(key.Token.Value()))
			}
			w.hcl(inner, item.Val)
		}
	}
}

func (w *walker) json(path []string, node hujson.ValueTrimmed) {
	if !w.within(path) {
		return
	}
	switch node := node.(type) {
	case hujson.Literal:
		if node.Kind() != 'n' {
			w.add(path, node.String())
		}
	case *hujson.Array:
		for _, item := range node.Elements {
			w.json(path, item.Value)
		}
	case *hujson.Object:
		if len(node.Members) == 0 {
			w.add(path, "")
		}
		for _, member := range node.Members {
			w.json(append(path, member.Name.Value.(hujson.Literal).String()), member.Value.Value)
		}
	}
}
