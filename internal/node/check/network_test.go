package check

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"muster/internal/model"
)

// serveTLS starts an HTTP/2 server and returns its address and a prober that trusts it.
func serveTLS(t *testing.T, handler http.Handler) (string, Prober) {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	trust := server.Client().Transport.(*http.Transport).TLSClientConfig
	return server.Listener.Addr().String(), Prober{TLS: func() *tls.Config { return trust }}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func TestHTTP(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.PathValue("code"))
		w.Header().Set("Location", "/status/200")
		w.WriteHeader(code)
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(w, r.Method, r.Host, r.Header["X-Two"], r.UserAgent(), len(body))
	})
	mux.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/short", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "10") })
	mux.HandleFunc("/stall", func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	mux.HandleFunc("/endless", func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			fmt.Fprint(w, "more ")
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()

	for code, want := range map[string]model.Status{
		"200": model.Passing, "204": model.Passing, "302": model.Passing,
		"429": model.Warning, "404": model.Critical, "503": model.Critical,
	} {
		expect(t, Prober{}, model.Probe{HTTP: server.URL + "/status/" + code}, want, "HTTP GET "+server.URL)
	}
	expect(t, Prober{}, model.Probe{HTTP: server.URL + "/status/302", DisableRedirects: true}, model.Critical, "302 Found")
	expect(t, Prober{}, model.Probe{
		HTTP: server.URL + "/echo", Method: "POST", Body: "four",
		Header: map[string][]string{"host": {"web.example"}, "x-two": {"a", "b"}},
	}, model.Passing, "200 OK Output: POST web.example [a b] Consul Health Check 4")
	expect(t, Prober{}, model.Probe{HTTP: server.URL + "/hang", Timeout: 50 * time.Millisecond}, model.Critical, "Timed out (50ms)")
	expect(t, Prober{}, model.Probe{HTTP: server.URL + "/short"}, model.Critical, "200 OK, but the body broke off")
	expect(t, Prober{}, model.Probe{HTTP: server.URL + "/stall", Timeout: 200 * time.Millisecond}, model.Critical, "Timed out")
	if got := expect(t, Prober{}, model.Probe{HTTP: server.URL + "/endless"}, model.Passing, truncationMark); len(got.Output) != 4096 {
		t.Errorf("kept %d bytes of an endless body", len(got.Output))
	}
}

func TestAResetEndsOnlyABodyOfNoStatedLength(t *testing.T) {
	for header, want := range map[string]model.Status{
		"Content-Type: text/plain": model.Passing, "Content-Length: 99": model.Critical, "Transfer-Encoding: chunked": model.Critical,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n%s\r\n\r\n2\r\nup\r\n", header)
			_ = conn.(*net.TCPConn).SetLinger(0)
			conn.Close()
		}))
		expect(t, Prober{}, model.Probe{HTTP: server.URL}, want, "200 OK")
		server.Close()
	}
}

func TestEveryTLSProbeVerifiesTheCertificate(t *testing.T) {
	grpcServer := grpc.NewServer()
	healthpb.RegisterHealthServer(grpcServer, health.NewServer())
	mux := http.NewServeMux()
	mux.Handle("POST /", grpcServer)
	mux.HandleFunc("GET /", func(http.ResponseWriter, *http.Request) {})
	address, trusting := serveTLS(t, mux)

	for _, probe := range []model.Probe{
		{HTTP: "https://" + address},
		{TCP: address, TCPUseTLS: true},
		{GRPC: address, GRPCUseTLS: true},
		{H2PING: address},
	} {
		t.Run(probe.Type(), func(t *testing.T) {
			expect(t, Prober{}, probe, model.Critical, "certificate")
			expect(t, trusting, probe, model.Passing, "")
			probe.TLSServerName = "wrong.test"
			expect(t, trusting, probe, model.Critical, "wrong.test")
			probe.TLSSkipVerify = true
			expect(t, Prober{}, probe, model.Passing, "")
		})
	}
}

func TestTCP(t *testing.T) {
	listener := listen(t)
	probe := model.Probe{TCP: listener.Addr().String()}
	expect(t, Prober{}, probe, model.Passing, "TCP connect "+probe.TCP+": Success")
	listener.Close()
	expect(t, Prober{}, probe, model.Critical, "refused")
}

func TestUDP(t *testing.T) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	probe := model.Probe{UDP: conn.LocalAddr().String(), Timeout: time.Hour}
	go func() {
		if _, from, err := conn.ReadFrom(make([]byte, 100)); err == nil {
			_, _ = conn.WriteTo([]byte("here"), from)
		}
	}()
	expect(t, Prober{}, probe, model.Passing, "Success")
	expect(t, Prober{}, model.Probe{UDP: probe.UDP, Timeout: time.Second}, model.Passing, "Success") // silence
	conn.Close()
	probe.Timeout = 0
	expect(t, Prober{}, probe, model.Critical, probe.UDP)
}

func TestGRPCAndH2PingInPlainText(t *testing.T) {
	listener, server, statuses := listen(t), grpc.NewServer(), health.NewServer()
	healthpb.RegisterHealthServer(server, statuses)
	statuses.SetServingStatus("shop.Cart", healthpb.HealthCheckResponse_NOT_SERVING)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	address := listener.Addr().String()

	expect(t, Prober{}, model.Probe{GRPC: address}, model.Passing, "success")
	expect(t, Prober{}, model.Probe{GRPC: address + "/shop.Cart"}, model.Critical, "NOT_SERVING")
	expect(t, Prober{}, model.Probe{GRPC: address + "/shop.Other"}, model.Critical, "NotFound")
	expect(t, Prober{}, model.Probe{H2PING: address, H2PingUseTLS: new(false)}, model.Passing, "successful")
}

func TestH2PingFailsWithoutAnAnswer(t *testing.T) {
	http1 := httptest.NewServer(http.NotFoundHandler())
	defer http1.Close()
	expect(t, Prober{}, model.Probe{H2PING: http1.Listener.Addr().String(), H2PingUseTLS: new(false)}, model.Critical, "ping failed")
	silent := model.Probe{H2PING: listen(t).Addr().String(), H2PingUseTLS: new(false), Timeout: 50 * time.Millisecond}
	expect(t, Prober{}, silent, model.Critical, "Timed out")
}
