package ui

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func get(t *testing.T, target string, header http.Header) *httptest.ResponseRecorder {
	t.Helper()
	api := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
	handler, err := Mount(api, Options{
		Path: "/console/", Datacenter: "dc1", Version: `"><script>`,
		Headers: func() map[string]string { return map[string]string{"X-Team": "infra"} },
	})
	if err != nil {
		t.Fatal(err)
	}
	request, response := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	request.Header = header
	handler.ServeHTTP(response, request)
	return response
}

func TestPaths(t *testing.T) {
	for target, want := range map[string]struct {
		status      int
		contentType string
	}{
		"/":                                 {http.StatusFound, "text/html"},
		"/console":                          {http.StatusFound, "text/html"},
		"/console/":                         {http.StatusOK, "text/html"},
		"/console/dc1/kv/app/main.js":       {http.StatusOK, "text/html"},
		"/console/~static/js/main.js":       {http.StatusOK, "text/javascript"},
		"/console/~static/css/theme.css":    {http.StatusOK, "text/css"},
		"/console/~static/js/":              {http.StatusNotFound, "text/plain"},
		"/console/~static/../../../etc/foo": {http.StatusNotFound, "text/plain"},
		"/v1/kv/console/":                   {http.StatusTeapot, ""},
		"/consoles":                         {http.StatusTeapot, ""},
	} {
		response := get(t, target, nil)
		if got := response.Header().Get("Content-Type"); response.Code != want.status || !strings.HasPrefix(got, want.contentType) {
			t.Errorf("%s: got %d %s, want %v", target, response.Code, got, want)
		}
	}
}

func TestThePageIsLockedDownAndRevalidated(t *testing.T) {
	page := get(t, "/console/", nil)
	if header := page.Header(); header.Get("Content-Security-Policy") != policy || header.Get("X-Team") != "infra" {
		t.Errorf("headers: %v", header)
	}
	if strings.Contains(page.Body.String(), "<script>") {
		t.Errorf("the version became markup:\n%s", page.Body)
	}
	if again := get(t, "/console/", http.Header{"If-None-Match": {page.Header().Get("ETag")}}); again.Code != http.StatusNotModified {
		t.Errorf("a current copy got %d", again.Code)
	}
}

// With no build step, nothing else notices a mistyped import before a browser does.
func TestEveryImportIsExported(t *testing.T) {
	imports := regexp.MustCompile(`import \{([^}]+)\} from '([^']+)'`)
	top, _ := fs.Glob(static, "static/js/*.js")
	nested, _ := fs.Glob(static, "static/js/*/*.js")
	for _, name := range append(top, nested...) {
		source, _ := static.ReadFile(name)
		for _, match := range imports.FindAllStringSubmatch(string(source), -1) {
			module, _ := static.ReadFile(path.Join(path.Dir(name), match[2]))
			for _, symbol := range strings.Fields(strings.ReplaceAll(match[1], ",", " ")) {
				if !regexp.MustCompile(`export (async )?(function|const|class) ` + symbol + `\b`).Match(module) {
					t.Errorf("%s imports %s, which %s does not export", name, symbol, match[2])
				}
			}
		}
	}
}
