//go:build browser

package browser

import (
	"context"
	"flag"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

var staticDir = flag.String("static", "", "read the UI's scripts and styles from this `directory`, not from the binary")

// serveFromDisk answers a tab's requests for static files in the agent's place.
func serveFromDisk(t *testing.T, ctx context.Context, running *sync.WaitGroup) {
	requests := chromedp.Events(ctx, fetch.RequestPaused)
	_, err := chromedp.Call(ctx, fetch.Enable, fetch.EnableParams{Patterns: []*fetch.RequestPattern{{URLPattern: "*/~static/*"}}})
	require.NoError(t, err)
	running.Go(func() {
		for paused, err := range requests {
			if err != nil {
				return
			}
			_, name, _ := strings.Cut(paused.Request.URL, "/~static/")
			content, err := os.ReadFile(filepath.Join(*staticDir, name))
			if err != nil {
				t.Error(err)
			}
			// This fails only if the page has moved on.
			_, _ = chromedp.Call(ctx, fetch.FulfillRequest, fetch.FulfillRequestParams{
				RequestID: paused.RequestID, ResponseCode: http.StatusOK, Body: content,
				ResponseHeaders: []*fetch.HeaderEntry{{Name: "Content-Type", Value: mime.TypeByExtension(filepath.Ext(name))}},
			})
		}
	})
}
