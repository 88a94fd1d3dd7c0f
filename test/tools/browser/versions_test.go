//go:build browser

package browser

import (
	"fmt"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"
)

func TestUndoingChangesToKeys(t *testing.T) {
	t.Parallel()
	a := startGuardedServer(t)
	kv := a.Client().KV()
	stored := func(key string) *api.KVPair {
		pair, _, err := kv.Get(key, nil)
		require.NoError(t, err)
		return pair
	}
	put := func(key, value string) string {
		_, err := kv.Put(&api.KVPair{Key: key, Value: []byte(value)}, nil)
		require.NoError(t, err)
		return fmt.Sprint(stored(key).ModifyIndex)
	}
	config := func(workers string) string {
		return "name: shop\nport: 80\ntls: on\nlog: info\ncache: 64\nretries: 3\nworkers: " + workers + "\ntitle: <b>Shop</b>\n"
	}
	const lines = "[...document.querySelectorAll('%s :is(del, ins)')].map(line => line.textContent).join('|')"
	good := put("shop/config", config("4"))
	put("shop/config", config("400"))
	b := newTab(t, a)
	b.logInAs(managementSecret, "/ui/dc1/kv/shop/config")

	b.click("Versions")
	b.finds(fmt.Sprintf(lines, "main"), "-workers: 4|+workers: 400")
	b.sees("3 unchanged lines", "<b>Shop</b>", "!Roll back")
	b.picture("versions")

	// A rollback replaces only the value that its dialog showed.
	b.click(good)
	b.click("Roll back to this")
	b.finds(fmt.Sprintf(lines, "dialog"), "-workers: 400|+workers: 4")
	b.picture("rollback")
	put("shop/config", config("8"))
	b.click("Roll back")
	b.sees("has changed")
	require.Equal(t, config("8"), string(stored("shop/config").Value))
	b.confirm("Roll back to this")
	b.finds("document.querySelector('textarea')?.value", config("4"))

	// Deleting a locked key, or its folder, says so.
	session, _, err := a.Client().Session().Create(&api.SessionEntry{Name: "reporter"}, nil)
	require.NoError(t, err)
	_, _, err = kv.Acquire(&api.KVPair{Key: "shop/leader", Value: []byte("me"), Session: session}, nil)
	require.NoError(t, err)
	b.click("shop")
	b.click("leader")
	b.click("Delete")
	b.sees("It is locked by the session " + session)
	b.picture("delete-locked")
	b.click("Cancel")
	b.click("shop")
	b.click("Delete folder")
	b.sees("It holds 1 locked key, such as shop/leader")
	b.click("Delete folder")
	b.sees("No keys here")

	b.click("Recent changes")
	b.sees("shop/leader deleted", "shop/config deleted")
	b.picture("changes")
	b.click("Undelete")
	b.sees("Undelete 2 keys?")
	b.picture("undelete")
	b.click("Undelete")
	b.sees("Undeleted 2 keys")
	require.Equal(t, config("4"), string(stored("shop/config").Value))
	b.open("/ui/dc1/kv/shop/leader")
	b.confirm("Delete")
	b.sees("config", "!locked")
	b.open("/ui/dc1/kv/shop/leader")
	b.confirm("Undelete")
	b.finds("document.querySelector('textarea')?.value", "me")

	// An edit does not end a time to live unnoticed.
	a.MustRun("kv", "put", "-ttl=1h", "shop/banner", "Sale")
	b.open("/ui/dc1/kv/shop/banner")
	b.write("textarea", "!")
	b.click("Save")
	b.sees("It is due to be deleted")
	b.click("Save anyway")
	b.sees("!unsaved")

	// A reader is offered no change, sees no old value, and is not told that a session holds nothing.
	_, _, err = kv.Acquire(&api.KVPair{Key: "vault/lock", Session: session}, nil)
	require.NoError(t, err)
	reader := makeToken(t, a, "Reader", makePolicy(t, a, "reader", `key_prefix "shop/" { policy = "read" } session_prefix "" { policy = "read" }`))
	b.logInAs(reader.SecretID, "/ui/dc1/kv/shop/")
	b.sees("config", "!New key", "!Delete")
	b.click("config")
	b.sees("bytes", "!Delete", "!Save")
	b.click("Versions")
	b.sees("Old values are shown only to a token that may write the key", "!workers")
	b.click("Sessions")
	b.sees("reporter", "None that you may see", "!Destroy")
}
