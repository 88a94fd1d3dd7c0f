//go:build browser

package browser

import (
	"math"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/test/harness"
)

func TestKeysAndSessions(t *testing.T) {
	t.Parallel()
	a := harness.StartServer(t, quick)
	kv := a.Client().KV()
	put := func(pair api.KVPair) {
		_, err := kv.Put(&pair, nil)
		require.NoError(t, err)
	}
	stored := func(key string) *api.KVPair {
		pair, _, err := kv.Get(key, nil)
		require.NoError(t, err)
		return pair
	}
	b := newTab(t, a)

	b.open("/ui/dc1/kv")
	b.sees("No keys here")
	b.picture("kv-empty")
	b.click("New key")
	b.press("shop/config.yaml")
	b.write("textarea", "workers: 4")
	b.picture("key-new")
	b.click("Create")
	b.sees("10 bytes")

	// A change by someone else shows, and is overwritten only on request.
	b.write("textarea", "0")
	put(api.KVPair{Key: "shop/config.yaml", Value: []byte("workers: 8")})
	b.sees("Someone else changed this key", "workers: 8")
	b.picture("key-conflict")
	b.do("save", chromedp.KeyEvent("s", chromedp.KeyModifiers(kb.ModifierCtrl)))
	b.sees("Not saved")
	require.Equal(t, "workers: 8", string(stored("shop/config.yaml").Value))
	b.click("shop")
	b.click("config.yaml")
	b.click("Overwrite with mine")
	b.sees("11 bytes", "!unsaved")
	require.Equal(t, "workers: 40", string(stored("shop/config.yaml").Value))

	// An edit changes nothing else about a value.
	put(api.KVPair{Key: "shop/app.ini", Value: []byte("\ufeffé=1\r\nb=2"), Flags: math.MaxUint64})
	b.open("/ui/dc1/kv/shop/app.ini")
	b.write("textarea", kb.Enter+"c=3")
	b.click("Save")
	b.sees("!unsaved")
	b.picture("key")
	require.Equal(t, "\ufeffé=1\r\nb=2\r\nc=3", string(stored("shop/app.ini").Value))
	require.Equal(t, uint64(math.MaxUint64), stored("shop/app.ini").Flags)
	put(api.KVPair{Key: "shop/app.ini", Value: []byte{0xff, 0xfe}})
	b.sees("2 bytes that a text box would damage")
	b.picture("key-binary")

	// Odd names stay text, and lead to themselves.
	const markup = `<img src=x onerror=alert(1)> 50% ?#`
	put(api.KVPair{Key: "shop/" + markup, Value: []byte("</textarea><b>")})
	_, err := a.Client().Raw().Write("/v1/operator/import", model.ImportBatch{
		Put: []model.ImportRecord{{Digest: "1", Key: &model.KVEntry{Key: "shop/../up", Value: []byte("dots")}}},
	}, nil, nil)
	require.NoError(t, err)
	b.click("shop")
	b.sees(markup)
	b.picture("kv")
	b.click("<img")
	b.do("reload", chromedp.Reload())
	b.finds("document.querySelector('textarea')?.value", "</textarea><b>")
	b.finds("document.querySelectorAll('main img, main b').length", "0")
	b.click("shop")
	b.click("../")
	b.click("up")
	b.finds("document.querySelector('textarea')?.value", "dots")
	b.confirm("Delete")
	b.sees("config.yaml", "!../")
	names, _, err := kv.Keys("shop/..", "", nil)
	require.NoError(t, err)
	require.Empty(t, names)

	// A name that is typed like a path leads to the key that was stored.
	b.open("/ui/dc1/kv")
	b.click("New key")
	b.press("/svc//port")
	b.write("textarea", "8080")
	b.click("Create")
	b.sees("4 bytes")
	b.finds("location.pathname", "/ui/dc1/kv/svc/port")
	b.open("/ui/dc1/kv//svc/")
	b.finds("location.pathname", "/ui/dc1/kv/svc/")
	b.sees("port")

	b.press("gl")
	b.sees("No sessions")
	session, _, err := a.Client().Session().Create(&api.SessionEntry{Name: "nightly report", TTL: "10m"}, nil)
	require.NoError(t, err)
	_, _, err = kv.Acquire(&api.KVPair{Key: "jobs/report", Session: session}, nil)
	require.NoError(t, err)
	b.sees("nightly report", "jobs/report")
	b.picture("sessions")
	b.click("Destroy")
	b.picture("dialog")
	b.click("Cancel")
	require.Equal(t, session, stored("jobs/report").Session)
	b.confirm("Destroy")
	b.sees("No sessions")
	require.Empty(t, stored("jobs/report").Session)

	b.press("gt")
	b.sees("ACLs are off")
	b.press("?")
	b.sees("Keyboard shortcuts")
	b.picture("shortcuts")
	b.press(kb.Escape)

	const background = "getComputedStyle(document.body).backgroundColor"
	b.prefer("dark")
	dark := b.eval(background)
	b.prefer("light")
	require.NotEqual(t, dark, b.eval(background))
	b.do("switch the theme", chromedp.Click(chromedp.CSS("[aria-label*=dark]")), chromedp.Reload())
	b.finds(background, dark)
}
