package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

func TestASmallTransactionCannotReadATreeManyTimesOver(t *testing.T) {
	t.Parallel()
	client := harness.StartServer(t).Client()
	for i := range 4 {
		putValue(t, client, fmt.Sprint("data/", i), strings.Repeat("x", 500<<10))
	}
	reads := slices.Repeat(api.TxnOps{{KV: &api.KVTxnOp{Verb: api.KVGetTree, Key: "data/"}}}, 127)
	write := &api.TxnOp{KV: &api.KVTxnOp{Verb: api.KVSet, Key: "written", Value: []byte("x")}}
	for _, ops := range []api.TxnOps{reads, append(reads, write)} {
		_, _, _, err := client.Txn().Txn(ops, nil)
		require.ErrorContains(t, err, "Transaction results are too large")
	}
	must(t, hasValue(client, "written", ""))

	_, response, _, err := client.Txn().Txn(api.TxnOps{reads[0], write}, nil)
	must(t, err)
	require.Len(t, response.Results, 5)
}
