package check

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"muster/internal/model"
)

func TestNoOutputHoldsASecret(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		fmt.Fprintln(w, "json", r.URL, r.URL.Query().Get("key"), password, r.Header.Get("X-Api-Token"))
	})
	mux.HandleFunc("/referer", func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "from [%s]", r.Referer()) })
	mux.HandleFunc("/to/{where...}", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/"+r.PathValue("where")+"?"+r.URL.RawQuery, http.StatusFound)
	})
	mux.HandleFunc("/loop", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/loop?new=ZZ", http.StatusFound) })
	server := httptest.NewServer(mux)
	defer server.Close()
	closed := listen(t)
	closed.Close()
	live, dead := server.Listener.Addr().String(), closed.Addr().String()

	const query = "?format=json&key=ZZ%2BZZZZZ&pin=ZZ"
	for want, probe := range map[string]model.Probe{
		"GET http://" + live + "/echo: 200 OK Output: json": {
			HTTP: "http://me:QQQQQQQ@" + live + "/echo" + query, Header: map[string][]string{"X-Api-Token": {"Bearer QZQZQZQZ"}},
		},
		`"http://` + dead + `/health"`: {HTTP: "http://QQQ@" + dead + "/health" + query},
		"302 Found":                    {HTTP: "http://" + live + "/to/echo" + query, DisableRedirects: true},
		"from []":                      {HTTP: "http://" + live + "/to/referer" + query},
		"10 redirects":                 {HTTP: "http://" + live + "/loop"},
		"gRPC check":                   {GRPC: dead + "/shop" + query},
	} {
		got := Prober{}.Probe(t.Context(), model.CheckDefinition{Probe: probe}).Output
		if !strings.Contains(got, want) || strings.ContainsAny(got, "QZ") {
			t.Errorf("got %q, want %q and no secret", got, want)
		}
	}
	for limit := 50; limit < 150; limit++ {
		echo := model.Probe{HTTP: "http://" + live + "/echo" + query}
		if got := expect(t, Prober{OutputMaxSize: limit}, echo, model.Passing, ""); strings.Contains(got.Output, "Z") {
			t.Errorf("cut at %d: %q", limit, got.Output)
		}
	}
}
