package hcltext

import (
	"fmt"

	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/tailscale/hujson"
)

// DecodeOnce is Decode for HCL in which a key may have one value in each object, where
// Decode would keep the last. Blocks may still be repeated.
func DecodeOnce(text string, maxDepth int) (map[string]any, error) {
	tree, err := Decode(text, maxDepth)
	if err != nil {
		return nil, err
	}
	file, err := parser.Parse([]byte(text))
	if err != nil {
		return nil, err
	}
	ast.Walk(file.Node, func(node ast.Node) (ast.Node, bool) {
		if object, ok := node.(*ast.ObjectList); ok && err == nil {
			err = checkHCLKeys(object)
		}
		return node, err == nil
	})
	return tree, err
}

func checkHCLKeys(object *ast.ObjectList) error {
	wasBlock := map[any]bool{}
	for _, item := range object.Items {
		key := item.Keys[0].Token.Value()
		_, isBlock := item.Val.(*ast.ObjectType)
		if earlierWasBlock, repeated := wasBlock[key]; repeated && (!isBlock || !earlierWasBlock) {
			return fmt.Errorf("line %d: the key %.100q is given twice", item.Pos().Line, key)
		}
		wasBlock[key] = isBlock
	}
	return nil
}

// DecodeJSONOnce is DecodeJSON that refuses an object with a key twice.
func DecodeJSONOnce(text string, maxDepth int) (any, error) {
	tree, err := DecodeJSON(text, maxDepth)
	if tree == nil || err != nil {
		return nil, err
	}
	root, err := parseJSON(text)
	if err != nil {
		return nil, err
	}
	for value := range root.All() {
		if object, ok := value.Value.(*hujson.Object); ok {
			if err := checkJSONKeys(object); err != nil {
				return nil, err
			}
		}
	}
	return tree, nil
}

func checkJSONKeys(object *hujson.Object) error {
	given := map[string]bool{}
	for _, member := range object.Members {
		key := member.Name.Value.(hujson.Literal).String()
		if given[key] {
			return fmt.Errorf("the key %.100q is given twice", key)
		}
		given[key] = true
	}
	return nil
}
