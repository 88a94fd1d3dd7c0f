package e2e

import (
	"encoding/json"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
)

func TestACLEditsDoNotUndoEachOther(t *testing.T) {
	t.Parallel()
	c := startForPlainCalls(t)
	var token string
	for kind, id := range map[string]string{"token": "AccessorID", "policy": "ID", "role": "ID"} {
		c.expect("PUT /v1/acl/"+kind+"?cas=0", `{"Name": "a"}`, 400, "cas")
		created := c.expect("PUT /v1/acl/"+kind, `{"Name": "a"}`, 200, "")
		var record struct{ ModifyIndex uint64 }
		must(t, json.Unmarshal([]byte(created), &record))
		update := fmt.Sprintf("PUT /v1/acl/%s/%s?cas=%d", kind, c.field(created, id), record.ModifyIndex)
		testutil.Eventually(t, func() error { // once the cluster has raised its level
			if status, _, reply := c.send(update, `{"Name": "a", "Description": "first"}`); status != 200 {
				return fmt.Errorf("%d %s", status, reply)
			}
			return nil
		})
		c.expect(update, `{"Name": "a", "Description": "second"}`, 409, "")
		c.expect("GET /v1/acl/"+kind+"/"+c.field(created, id), "", 200, "first")
		if kind == "token" {
			token = c.field(created, id)
		}
	}
	c.expect("PUT /v1/acl/token/"+token+"/clone?cas=1", "", 400, "cas")

	codes := make([]int, 6)
	var editors sync.WaitGroup
	for i := range codes {
		name := fmt.Sprint("p", i)
		c.expect("PUT /v1/acl/policy", `{"Name": "`+name+`"}`, 200, "")
		editors.Go(func() {
			codes[i] = c.agent.Run("acl", "token", "update", "-accessor-id", token, "-append-policy-name", name).Code
		})
	}
	editors.Wait()
	require.Equal(t, make([]int, len(codes)), codes)
	edited, _, err := c.agent.Client().ACL().TokenRead(token, nil)
	must(t, err)
	require.Len(t, edited.Policies, len(codes))
}
