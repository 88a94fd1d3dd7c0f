//go:build browser

package browser

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

func TestLinksListsAndGoingBack(t *testing.T) {
	t.Parallel()
	const id = "0b5e11aa-c2c2-4000-8000-00000000c2c2"
	a := harness.StartServer(t, quick)
	add := func(r api.CatalogRegistration) {
		r.ID, r.Node, r.Address = id, "busy", "10.0.0.1"
		_, err := a.Client().Catalog().Register(&r, nil)
		require.NoError(t, err)
	}
	for i := range 150 {
		add(api.CatalogRegistration{Service: &api.AgentService{Service: fmt.Sprintf("app-%03d", i)}})
	}
	add(api.CatalogRegistration{Checks: api.HealthChecks{
		{CheckID: "disk", Name: "Disk space", ServiceID: "app-149", Status: api.HealthCritical},
		{CheckID: "queue", Name: "Queue depth", ServiceID: "app-149", Status: api.HealthWarning},
	}})
	for _, key := range []string{"app/conf", "app/edit"} {
		_, err := a.Client().KV().Put(&api.KVPair{Key: key, Value: []byte("value of " + key)}, nil)
		require.NoError(t, err)
	}
	b := newTab(t, a)

	// What fails comes first, with all its failing checks, and hidden IDs match only by their beginning.
	b.open("/ui/dc1/nodes/" + id)
	b.finds("document.querySelector('tbody a')?.textContent", "app-149")
	b.finds("document.title", "busy · dc1 · Muster")
	b.search("app-077")
	b.sees("app-077", "!app-001")
	b.open("/ui/dc1/services/app-149?q=queue")
	b.sees("Disk space, Queue depth")
	b.open("/ui/dc1/nodes?q=c2c2")
	b.sees("No nodes match")
	b.open("/ui/dc1/nodes?q=" + id[:8])
	b.sees("busy", "!server1")

	// On a phone, no cell is off the screen.
	b.do("narrow the window", chromedp.EmulateViewport(narrow, 800))
	b.finds("[...document.querySelectorAll('td')].every((cell) => cell.getBoundingClientRect().right <= innerWidth)", "true")
	b.do("widen the window", chromedp.EmulateViewport(wide, 800))

	// Back closes a dialog, and returns to the same place in a list.
	b.press("gs")
	b.sees("app-060")
	b.click("app-060")
	b.sees("1 instance")
	b.press("?")
	b.sees("Keyboard shortcuts")
	b.eval("history.back()")
	b.sees("app-059", "!Keyboard shortcuts")
	b.finds("(({top}) => top > 0 && top < innerHeight)(document.querySelector('a[href$=app-060]').getBoundingClientRect())", "true")

	for consuls, ours := range map[string]string{
		"/ui/dc1/services/app-001/instances":                            "/ui/dc1/services/app-001",
		"/ui/_default/dc1/services/app-001/topology":                    "/ui/dc1/services/app-001?tab=topology",
		"/ui/dc1/services/app-001/instances/busy/app-001/health-checks": "/ui/dc1/services/app-001?node=" + id + "&id=app-001",
		"/ui/dc1/nodes/busy/health-checks":                              "/ui/dc1/nodes/" + id,
		"/ui/dc1/kv/app/conf/edit":                                      "/ui/dc1/kv/app/conf",
		"/ui/dc1/kv/app/create":                                         "/ui/dc1/kv/app/?new=yes",
		"/ui/dc1/acls/policies/create":                                  "/ui/dc1/policies?new=yes",
	} {
		b.open(consuls)
		b.finds("location.pathname + location.search", ours)
	}
	b.open("/ui/dc1/kv/app/")
	b.click("edit")
	b.do("reload", chromedp.Reload())
	b.finds("document.querySelector('textarea')?.value", "value of app/edit")

	b.open("/ui/dc1/nodes/%E0")
	b.sees("There is no such page")
}
