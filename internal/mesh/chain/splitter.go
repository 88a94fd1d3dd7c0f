package chain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"muster/internal/mesh/entry"
)

// splitter returns one node for a splitter and those that it leads to.
func (c *compiler) splitter(name string, splitter *entry.ServiceSplitter, routeHeaderBytes int) (*Node, error) {
	node := &Node{Type: SplitterNode, Name: scoped(name)}
	if err := c.flatten(node, name, splitter, share{weight: 100, headerBytes: routeHeaderBytes}); err != nil {
		return nil, err
	}
	c.chain.Nodes[node.key()] = node
	return node, nil
}

// A share is the part of a node's traffic that reaches one nested splitter.
type share struct {
	weight      float64
	splitters   []string
	definitions []entry.ServiceSplit
	headerBytes int
}

// flatten adds a splitter's splits to a node. Nesting can multiply them, but each is counted as
// it is added, so the work is bounded by MaxBranches.
func (c *compiler) flatten(node *Node, name string, splitter *entry.ServiceSplitter, outer share) error {
	path := append(slices.Clone(outer.splitters), name)
	isThis := func(other string) bool { return strings.EqualFold(other, name) }
	if first := slices.IndexFunc(outer.splitters, isThis); first >= 0 {
		return fmt.Errorf("has a loop of service-splitters: %s", showPath(path[first:]))
	}
	if len(path) > MaxDepth {
		return fmt.Errorf("has more than %d service-splitters inside each other: %s", MaxDepth, showPath(path))
	}
	if err := c.requireHTTP(entry.KindServiceSplitter, name); err != nil {
		return err
	}
	for _, split := range splitter.Splits {
		inner := share{
			weight:      outer.weight * float64(split.Weight) / 100,
			splitters:   path,
			definitions: append(slices.Clone(outer.definitions), split),
			headerBytes: outer.headerBytes + size(split.RequestHeaders) + size(split.ResponseHeaders),
		}
		service := cmp.Or(split.Service, name)
		var nested *entry.ServiceSplitter
		if split.ServiceSubset == "" && !isThis(service) {
			nested = entry.Get[*entry.ServiceSplitter](c.entries, service)
		}
		var err error
		if nested != nil {
			err = c.flatten(node, service, nested, inner)
		} else {
			err = c.addSplit(node, c.here(service, split.ServiceSubset), inner)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *compiler) addSplit(node *Node, to Address, s share) error {
	if err := c.countBranch(s.headerBytes); err != nil {
		return err
	}
	next, err := c.resolver(to)
	if err != nil {
		return err
	}
	node.Splits = append(node.Splits, Split{Weight: s.weight, Definitions: s.definitions, Next: next.key()})
	if node.LoadBalancer == nil && next.LoadBalancer.IsHashed() {
		node.LoadBalancer = next.LoadBalancer
	}
	return nil
}
