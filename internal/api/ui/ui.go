// Package ui serves the web UI: one page, and the ES modules and style sheets in
// static as they are. The page reads and writes through the HTTP API, under the
// visitor's token, so nothing here needs a permission. The answers to its reads share one WebSocket.
package ui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"log/slog"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

var (
	//go:embed static
	static embed.FS
	//go:embed index.html
	indexSource string
)

// staticPrefix is under the UI's path. No datacenter can have this name.
const staticPrefix = "~static/"

// policy lets only the UI's own files run. Trusted Types, with no policy to make
// any, has the browser refuse to parse a string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes is used instead of the host's MIME table, which on Windows may call a script plain
// text.
var contentTypes = map[string]string{
	".css": "text/css; charset=utf-8",
	".js":  "text/javascript; charset=utf-8",
	".svg": "image/svg+xml",
}

// Options say where the UI is, and what it cannot ask for without a token.
type Options struct {
	Path       string // begins and ends with a slash
	Datacenter string
	Version    string
	ACLs       bool
	// Headers returns http_config.response_headers.
	Headers func() map[string]string
	// SocketBlocked reports whether http_config.block_endpoints covers SocketPath.
	SocketBlocked func() bool
	// Queries is the API with its limits, for the requests that are answered over a socket.
	Queries http.Handler
	Logger  *slog.Logger
}

type file struct {
	contentType string
	content     []byte
	etag        string
}

func newFile(contentType string, content []byte) file {
	return file{contentType, content, fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))}
}

type handler struct {
	Options
	index file
	files map[string]file // by URL path
	api   http.Handler

	sockets     sync.Map // *socket by ID
	socketCount atomic.Int64
}

// Mount returns a handler that serves the UI under its path, and passes all else to api.
func Mount(api http.Handler, opts Options) (http.Handler, error) {
	var index bytes.Buffer
	if err := template.Must(template.New("").Parse(indexSource)).Execute(&index, opts); err != nil {
		return nil, fmt.Errorf("render the web UI's page: %w", err)
	}
	h := &handler{Options: opts, api: api, index: newFile("text/html; charset=utf-8", index.Bytes()), files: map[string]file{}}
	return h, fs.WalkDir(static, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := static.ReadFile(name)
		h.files[opts.Path+staticPrefix+strings.TrimPrefix(name, "static/")] = newFile(contentTypes[path.Ext(name)], content)
		return err
	})
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch at := r.URL.Path; {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		h.api.ServeHTTP(w, r)
	case at == SocketPath && !h.SocketBlocked():
		h.serveSocket(w, r)
	case r.Method == http.MethodGet && r.Header[socketHeader] != nil:
		h.serveQuery(w, r)
	case at == "/" || at == h.Path[:len(h.Path)-1]:
		http.Redirect(w, r, h.Path, http.StatusFound)
	case !strings.HasPrefix(at, h.Path):
		h.api.ServeHTTP(w, r)
	case !strings.HasPrefix(at[len(h.Path):], staticPrefix):
		h.serve(w, r, h.index) // the page routes the rest of the path itself
	case h.files[at].content != nil:
		h.serve(w, r, h.files[at])
	default:
		http.NotFound(w, r)
	}
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request, f file) {
	header := w.Header()
	for name, value := range h.Headers() {
		header.Set(name, value)
	}
	header.Add("Content-Security-Policy", policy)
	header.Set("Content-Type", f.contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache") // so that an upgrade shows at once
	header.Set("ETag", f.etag)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.content))
}
