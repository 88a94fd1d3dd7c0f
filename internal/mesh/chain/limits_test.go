package chain

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

const allHTTP = `kind = "proxy-defaults" name = "global" config { protocol = "http" }`

// checkSeries checks the chain of s0, given n entries in which %[1]d is a number and %[2]d the next.
func checkSeries(t *testing.T, n int, format string, others ...string) error {
	texts := append([]string{allHTTP}, others...)
	for i := range n {
		texts = append(texts, fmt.Sprintf(format, i, i+1))
	}
	return Check(entry.NewSet(parse(t, texts...)...), "s0")
}

func TestDepthIsLimited(t *testing.T) {
	for kind, format := range map[string]string{
		"service-resolver redirects": `kind = "service-resolver" name = "s%[1]d" redirect { service = "s%[2]d" }`,
		"service-splitters":          `kind = "service-splitter" name = "s%[1]d" splits = [{ weight = 100, service = "s%[2]d" }]`,
	} {
		require.NoError(t, checkSeries(t, MaxDepth, format))
		err := checkSeries(t, MaxDepth+1, format)
		require.ErrorIs(t, err, model.ErrInvalid)
		require.ErrorContains(t, err, "more than 16 "+kind)
		require.ErrorContains(t, err, "s0 -> s1 -> s2")
	}
}

// Each level doubles the branches, since both of its halves lead to the next.
func TestNestedSplittersCannotMultiplyWithoutBound(t *testing.T) {
	check := func(levels int) error {
		texts := []string{allHTTP}
		for i := range levels {
			for _, name := range []string{"s", "t"} {
				texts = append(texts, fmt.Sprintf(`kind = "service-splitter" name = "%s%d"
					splits = [{ weight = 50, service = "s%[3]d" }, { weight = 50, service = "t%[3]d" }]`, name, i, i+1))
			}
		}
		return Check(entry.NewSet(parse(t, texts...)...), "s0")
	}
	require.NoError(t, check(12))
	require.ErrorContains(t, check(13), "more than 4096 branches")
	require.ErrorContains(t, check(MaxDepth), "more than 4096 branches")
}

func TestTargetsAreLimited(t *testing.T) {
	check := func(targets int) error {
		resolver := &entry.ServiceResolver{Header: entry.Header{Kind: entry.KindServiceResolver, Name: "web"}}
		var failover entry.ServiceResolverFailover
		for i := range targets - 1 {
			failover.Datacenters = append(failover.Datacenters, fmt.Sprint("dc", i))
		}
		resolver.Failover = map[string]entry.ServiceResolverFailover{"*": failover}
		return Check(entry.NewSet(resolver), "web")
	}
	require.NoError(t, check(MaxTargets))
	require.ErrorContains(t, check(MaxTargets+1), "more than 512 targets")
}

func TestCopiesOfHeaderChangesAreLimited(t *testing.T) {
	check := func(routes int) error {
		texts := []string{
			allHTTP,
			`kind = "service-router" name = "web" routes = [` + strings.Repeat(`{ destination { service = "api" } },`, routes) + `]`,
			`kind = "service-splitter" name = "api" splits = [{ weight = 100, request_headers { set { x = "` + strings.Repeat("v", 8191) + `" } } }]`,
		}
		return Check(entry.NewSet(parse(t, texts...)...), "web")
	}
	require.NoError(t, check(128))
	require.ErrorContains(t, check(129), "bytes of header changes")
}
