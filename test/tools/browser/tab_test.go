//go:build browser

// Package browser tests the web UI in Chromium, against real agents.
package browser

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

var screenshots = flag.String("screenshots", "", "save a picture of every page, light, dark and narrow, in this `directory`")

func TestMain(m *testing.M) { harness.Main(m) }

// quick has gossip notice a failure in about a second.
var quick = harness.Config{"ui": true, "gossip_lan": harness.Config{"probe_interval": "200ms", "probe_timeout": "150ms", "suspicion_mult": 3}}

// The widths of a desktop's window and of a phone.
const wide, narrow = 1280, 380

// A tab is a browser's window. Any error on its console fails the test, and so
// any breach of the content security policy does.
type tab struct {
	t    *testing.T
	ctx  context.Context
	root string
}

func newTab(t *testing.T, agent *harness.Agent) *tab {
	program, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	require.NoError(t, err, "install Chromium, or name it in $CHROMIUM")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("process-per-site", true), // a renderer for each window takes longer to start than a test to run
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	return attach(t, ctx, agent.URL())
}

// another opens a second visible window of the same browser, with the same storage and connections.
func (b *tab) another() *tab { return attach(b.t, b.ctx, b.root, chromedp.WithNewWindow(true)) }

func attach(t *testing.T, parent context.Context, root string, options ...chromedp.ContextOption) *tab {
	ctx, closeTab := chromedp.NewContext(parent, options...)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		listening.Wait()
	})
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(wide, 800)))
	if *staticDir != "" {
		serveFromDisk(t, ctx, &listening)
	}
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			// A refused request is logged too, and is the page's to show.
			if (message.IsException() || message.Type == "error") && message.Source != "network" {
				t.Errorf("console: %s (%s:%d)", message.Text, message.URL, message.Line+1)
			}
		}
	})
	return &tab{t, ctx, root}
}

func (b *tab) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	// On a busy machine, a new window and its first page can take most of one Patience.
	ctx, cancel := context.WithTimeout(b.ctx, 3*testutil.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatalf("%s: %v; the page shows:\n%s", what, err, b.eval("document.body.innerText"))
	}
}

func (b *tab) eval(expression string) string {
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		return err.Error() // as while a page loads
	}
	return value
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.do("open "+path, chromedp.Navigate(b.root+path))
}

// finds waits until an expression has a value.
func (b *tab) finds(expression, want string) {
	b.t.Helper()
	testutil.Eventually(b.t, func() error {
		if got := b.eval(expression); got != want {
			return fmt.Errorf("%s is %q, want %q", expression, got, want)
		}
		return nil
	})
}

// sees waits until the page shows all the phrases, and none of those that start with "!".
func (b *tab) sees(phrases ...string) {
	b.t.Helper()
	testutil.Eventually(b.t, func() error {
		text := strings.Join(strings.Fields(b.eval("document.body.innerText")), " ")
		for _, phrase := range phrases {
			if bare, unwanted := strings.CutPrefix(phrase, "!"); strings.Contains(text, bare) == unwanted {
				return fmt.Errorf("want %q in: %.3000s", phrase, text)
			}
		}
		return nil
	})
}

// timeUntil logs how long a phrase takes to show after an event.
func (b *tab) timeUntil(what string, event func(), phrase string) {
	b.t.Helper()
	began := time.Now()
	event()
	b.sees(phrase)
	b.t.Logf("%s after %v", what, time.Since(began).Round(100*time.Millisecond))
}

// logLoadTime opens a page anew, and logs how long it took from the request to the first whole drawing.
func (b *tab) logLoadTime(path string) {
	b.t.Helper()
	b.open(path)
	const marks = "performance.getEntriesByName('drawn')"
	b.finds(marks+".length > 0", "true")
	b.t.Logf("%s is drawn after %s ms", path, b.eval("Math.round("+marks+"[0].startTime)"))
}

// click clicks the last link, button or label that starts with a text, which is a dialog's if one is open.
func (b *tab) click(text string) {
	b.t.Helper()
	b.do("click "+text, chromedp.Click(fmt.Sprintf(`(//*[self::a or self::button or self::label or self::summary][starts-with(normalize-space(), %q)])[last()]`, text)))
}

// confirm clicks a button that asks first, and says yes.
func (b *tab) confirm(text string) {
	b.t.Helper()
	b.click(text)
	b.do("confirm "+text, chromedp.Click(chromedp.CSS("dialog[open] .danger")))
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.do("press "+keys, chromedp.KeyEvent(keys))
}

// search presses the slash as a keyboard does. KeyEvent would type it whatever the page said.
func (b *tab) search(text string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	require.NoError(b.t, err)
	b.press(text)
}

// write types at the end of a field.
func (b *tab) write(selector, text string) {
	b.t.Helper()
	b.do("focus "+selector, chromedp.WaitVisible(chromedp.CSS(selector)))
	b.eval(fmt.Sprintf("(field => { field.focus(); field.selectionStart = field.value.length })(document.querySelector(%q))", selector))
	b.press(text)
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	require.NoError(b.t, err)
}

// picture checks that the page fits a wide and a narrow window, and saves it if that was asked for.
func (b *tab) picture(name string) {
	b.t.Helper()
	for _, width := range []int64{narrow, wide} {
		b.do("resize the window", chromedp.EmulateViewport(width, 800))
		b.finds("document.documentElement.scrollWidth <= innerWidth", "true")
		switch {
		case *screenshots == "":
		case width == narrow:
			b.do("lengthen the window", chromedp.EmulateViewport(width, 1200))
			b.save(name+"-narrow", "light")
		default:
			b.save(name+"-dark", "dark")
			b.save(name+"-light", "light")
		}
	}
}

func (b *tab) save(name, scheme string) {
	b.t.Helper()
	b.prefer(scheme)
	png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	require.NoError(b.t, err)
	require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o644))
}
